/* crowd KIND SIZE: very many threads, processes a second or stacks; or waits of mixed lengths. */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_S 1000000000L
#define STACK_THREADS 8
#define STACK_WINDOW_US 4000000L

static long size;

static void start_threads(long count, void *(*work)(void *number))
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 64 << 10);
	for (long i = 0; i < count; i++) {
		long *number = malloc(sizeof(*number));

		*number = i;
		if (pthread_create(&thread, &small, work, number))
			errx(1, "cannot start thread %ld", i);
	}
}

static void *doze(void *number)
{
	for (;;)
		usleep(2000000 + *(long *)number * 100);
}

static void *spawn(void *unused)
{
	struct timespec due;

	signal(SIGCHLD, SIG_IGN);
	for (clock_gettime(CLOCK_MONOTONIC, &due);;) {
		if (vfork() == 0) // NOLINT(clang-analyzer-*fork): it only calls exec.
			_exit(execl("/bin/sleep", "sleep", "0.01", NULL));
		due.tv_nsec += NS_PER_S / size;
		due.tv_sec += due.tv_nsec / NS_PER_S;
		due.tv_nsec %= NS_PER_S;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
	}
	return unused;
}

/* Each bit of `path` chooses one of two lines to call from. */
static __attribute__((noinline)) void descend(long path)
{
	static volatile int left, right;

	if (path < 2) {
		usleep(STACK_WINDOW_US * STACK_THREADS / size / 2);
	} else if (path & 1) {
		descend(path / 2);
		left++;
	} else {
		descend(path / 2);
		right++;
	}
}

static void *wander(void *number)
{
	for (long path = *(long *)number;; path = (path + STACK_THREADS) % size)
		descend(size + path);
}

static void *mix(void *number)
{
	unsigned int seed = *(long *)number;

	prctl(PR_SET_TIMERSLACK, 1000);
	for (;;) {
		int draw = rand_r(&seed) % 1000;

		if (draw < 700)
			usleep(30);
		else if (draw < 950)
			usleep(50 + draw % 200);
		else if (draw < 958)
			usleep(1001);
		else if (draw < 968)
			usleep(1002);
		else if (draw < 997)
			usleep(1003);
		else
			usleep(4000);
	}
}

int main(int argc, char **argv)
{
	if (argc != 3 || (size = strtol(argv[2], NULL, 10)) < 1)
		errx(2, "usage: crowd threads|forks|stacks|mixed SIZE");
	if (!strcmp(argv[1], "threads"))
		start_threads(size, doze);
	else if (!strcmp(argv[1], "forks"))
		start_threads(1, spawn);
	else if (!strcmp(argv[1], "stacks"))
		start_threads(STACK_THREADS, wander);
	else
		start_threads(size, mix);
	dprintf(STDOUT_FILENO, "ready\n");
	pause();
}
