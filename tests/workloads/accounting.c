/* accounting SCENARIO: waits of known number and length, with the program's own measure of them. */
#include "scenario.h"

#include <linux/futex.h>
#include <linux/sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/syscall.h>

static sem_t falling_asleep;

static void *move_sleeper(void *unused)
{
	for (int i = 0; i < 100; i++) {
		sem_wait(&falling_asleep);
		sleep_ms(3);
		pin(getpid(), i % 2);
	}
	return unused;
}

FRAME void migrating_sleep(void)
{
	sleep_ms(10);
}

static void migrating(void)
{
	long asleep = 0, moves = 0;

	sem_init(&falling_asleep, 0, 0);
	pthread_t mover = start_thread(move_sleeper, NULL);
	for (int i = 0; i < 100; i++) {
		sem_post(&falling_asleep);
		int cpu = sched_getcpu();
		long queued = schedstat_runqueue_ns(), start = now_ns();

		migrating_sleep();
		asleep += now_ns() - start;
		asleep -= schedstat_runqueue_ns() - queued;
		moves += sched_getcpu() != cpu;
	}
	pthread_join(mover, NULL);
	printf("%ld %ld\n", asleep, moves);
}

/* Prints the thread's runqueue time since `before`, and in its whole life. */
static void print_runqueue(long before)
{
	long queued = schedstat_runqueue_ns();

	printf("%d %ld %ld\n", gettid(), queued - before, queued);
}

static void beside_spinner(void)
{
	long before = schedstat_runqueue_ns();

	pin(0, 0);
	pid_t hog = start_hog();
	spin_ms(1000);
	end_helper(hog);
	print_runqueue(before);
}

static atomic_int turn;

static void *futex_player(void *side)
{
	int me = side != NULL;
	long before = schedstat_runqueue_ns();

	pin(0, me);
	for (int i = 0; i < 10000; i++) {
		while (turn != me)
			syscall(SYS_futex, &turn, FUTEX_WAIT_PRIVATE, !me, NULL);
		turn = !me;
		syscall(SYS_futex, &turn, FUTEX_WAKE_PRIVATE, 1);
	}
	print_runqueue(before);
	return NULL;
}

static void futex_ping_pong(void)
{
	pthread_t first = start_thread(futex_player, NULL);

	pthread_join(start_thread(futex_player, &turn), NULL);
	pthread_join(first, NULL);
}

FRAME void brief_sleep(void)
{
	sleep_ms(1);
}

FRAME void long_sleep(void)
{
	sleep_ms(20);
}

static void short_command(void)
{
	for (int i = 0; i < 100; i++) {
		brief_sleep();
		if (i % 10 == 0)
			long_sleep();
	}
}

/* Ten long waits among as many short ones as two processes on one CPU can make. */
static void needles(void)
{
	int there[2], back[2];
	struct rusage usage;
	char byte = 0;

	pin(0, 0);
	must(pipe(there));
	must(pipe(back));
	pid_t echo = fork_helper("echo");
	if (echo == 0) {
		for (;;) {
			must(read(there[0], &byte, 1));
			must(write(back[1], &byte, 1));
		}
	}
	for (int needle = 0; needle < 10; needle++) {
		for (int i = 0; i < 20000; i++) {
			must(write(there[1], &byte, 1));
			must(read(back[0], &byte, 1));
		}
		long_sleep();
	}
	end_helper(echo);
	getrusage(RUSAGE_SELF, &usage);
	printf("%ld\n", usage.ru_nvcsw);
}

static void *live_briefly(void *unused)
{
	long start = now_ns();

	long_sleep();
	printf("%d %ld\n", gettid(), now_ns() - start);
	return unused;
}

static void thread_churn(void)
{
	pthread_t threads[10];

	for (int wave = 0; wave < 10; wave++) {
		for (int i = 0; i < 10; i++)
			threads[i] = start_thread(live_briefly, NULL);
		for (int i = 0; i < 10; i++)
			pthread_join(threads[i], NULL);
	}
}

static void child_churn(void)
{
	for (int wave = 0; wave < 10; wave++) {
		for (int i = 0; i < 10; i++) {
			if (fork_helper("brief") == 0) {
				live_briefly(NULL);
				_exit(0);
			}
		}
		while (wait(NULL) > 0)
			continue;
	}
}

/* Ten children in turn under one pid; prints that pid and their lifetimes' sum. */
static void reused_pid(void)
{
	struct clone_args clone = { .exit_signal = SIGCHLD };
	long start = now_ns();
	pid_t pid = 0;

	for (int i = 0; i < 10; i++) {
		pid = must(syscall(SYS_clone3, &clone, sizeof(clone)));
		if (pid == 0) {
			for (int j = 0; j < 200; j++)
				usleep(1);
			long_sleep();
			_exit(0);
		}
		waitpid(pid, NULL, 0);
		clone.set_tid = (unsigned long)&pid;
		clone.set_tid_size = 1;
	}
	printf("%d %ld\n", pid, now_ns() - start);
}

FRAME void *across_both(void *unused)
{
	sleep(100);
	return unused;
}

FRAME void across_start(void)
{
	getchar();
}

FRAME void across_end(void)
{
	sleep(100);
}

/* A line on standard input ends one wait and starts another. */
static void edges(void)
{
	start_thread(across_both, NULL);
	puts("ready");
	across_start();
	across_end();
}

static const struct scenario scenarios[] = {
	{ "migrating", migrating },
	{ "beside-spinner", beside_spinner },
	{ "futex-ping-pong", futex_ping_pong },
	{ "short-command", short_command },
	{ "needles", needles },
	{ "thread-churn", thread_churn },
	{ "child-churn", child_churn },
	{ "reused-pid", reused_pid },
	{ "edges", edges },
};

int main(int argc, char **argv)
{
	workload_init();
	choose(scenarios, argv[argc > 0])->run();
	return 0;
}
