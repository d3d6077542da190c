/* What the C workloads share: clocks, CPUs, helpers, and choosing a scenario by name. */
#pragma once

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000L

/* A function that tests look for in stacks: never inlined, merged or left by a tail call. */
#ifdef __clang__
#define FRAME static __attribute__((noinline, disable_tail_calls))
#else
#define FRAME static __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

/* Inlined helpers would be the site of every wait, so those that wait are macros. */
#define sleep_ms(ms) usleep((ms)*1000)
#define spin_ms(ms)                                                    \
	for (long spin_end = now_ns() + (ms)*MS; now_ns() < spin_end;) \
	COMPUTE
#define COMPUTE for (volatile int step = 0; step < 20000; step++)

/* The result of a call, unless it is negative: then the workload ends, naming the call. */
#define must(call) checked((call), #call)

static inline long checked(long result, const char *call)
{
	if (result < 0)
		err(1, "%s", call);
	return result;
}

static inline long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

/* The calling thread's time on a runqueue so far, by the kernel's own count. */
static inline long schedstat_runqueue_ns(void)
{
	char text[128] = "";
	int fd = must(open("/proc/thread-self/schedstat", O_RDONLY));

	must(read(fd, text, sizeof(text) - 1));
	close(fd);
	return strtol(text + strcspn(text, " "), NULL, 10);
}

static cpu_set_t allowed_cpus;

/* Pins a thread (0: the caller) to the nth of the CPUs that the workload started with. */
static inline void pin(pid_t tid, int nth)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed_cpus) && nth-- == 0)
			CPU_SET(cpu, &one);
	must(sched_setaffinity(tid, sizeof(one), &one));
}

static inline pthread_t start_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, argument))
		errx(1, "cannot start a thread");
	return thread;
}

/* Like fork, but the child has this name and dies with its parent. */
static inline pid_t fork_helper(const char *name)
{
	pid_t child = must(fork());

	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		prctl(PR_SET_NAME, name);
	}
	return child;
}

/* Starts a process named cpu-hog that spins on the caller's CPUs. */
static inline pid_t start_hog(void)
{
	pid_t hog = fork_helper("cpu-hog");

	if (hog == 0)
		for (;;)
			spin_ms(1000);
	return hog;
}

static inline void end_helper(pid_t helper)
{
	kill(helper, SIGKILL);
	waitpid(helper, NULL, 0);
}

/* Keeps the rest of a busy machine out of the figures, where that is permitted. */
static inline void raise_priority(void)
{
	/* Between sessions, the scheduler weighs this instead of the nice value. */
	FILE *autogroup = getsid(0) == getpid() ? fopen("/proc/self/autogroup", "w") : NULL;

	if (autogroup) {
		fputs("-20", autogroup);
		fclose(autogroup);
	}
	setpriority(PRIO_PROCESS, 0, -20);
}

static inline void workload_init(void)
{
	setlinebuf(stdout);
	must(sched_getaffinity(0, sizeof(allowed_cpus), &allowed_cpus));
	raise_priority();
	/* No workload outlives a test run that was killed. */
	alarm(120);
}

/* Finds the row of a table whose `name` is `wanted`, or ends the workload. */
#define choose(table, wanted)                                          \
	({                                                             \
		size_t row = 0;                                        \
		while (strcmp((table)[row].name, (wanted) ?: "") != 0) \
			if (++row == sizeof(table) / sizeof(*(table))) \
				errx(2, "not one of the " #table);     \
		&(table)[row];                                         \
	})

struct scenario {
	const char *name;
	void (*run)(void);
};
