/*
 * ring THREADS DEPTH: threads that wake one another in turn through pipes, DEPTH calls deep.
 * For each line of input it prints a hand-over's median cost in ns, and how many it made.
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define BATCHES 51
#define BATCH_SIZE 2048

struct member {
	int inbox[2];
	struct member *next;
	void (*work)(struct member *member);
};

static long thread_count, depth;

static void wake_next(const struct member *member)
{
	if (write(member->next->inbox[1], "", 1) != 1)
		err(1, "write");
}

static void await_turn(const struct member *member)
{
	if (read(member->inbox[0], &(char){ 0 }, 1) != 1)
		err(1, "read");
}

static void relay(struct member *member)
{
	for (;;) {
		await_turn(member);
		wake_next(member);
	}
}

static long time_batch(const struct member *member)
{
	struct timespec from, to;

	clock_gettime(CLOCK_MONOTONIC, &from);
	for (long done = 0; done < BATCH_SIZE; done += thread_count) {
		wake_next(member);
		await_turn(member);
	}
	clock_gettime(CLOCK_MONOTONIC, &to);
	return (to.tv_sec - from.tv_sec) * 1000000000L + to.tv_nsec - from.tv_nsec;
}

static int compare(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

static void conduct(struct member *member)
{
	while (getchar() != EOF) {
		long batch_ns[BATCHES];

		for (int i = 0; i < BATCHES; i++)
			batch_ns[i] = time_batch(member);
		qsort(batch_ns, BATCHES, sizeof(long), compare);
		dprintf(STDOUT_FILENO, "%ld %d\n", batch_ns[BATCHES / 2] / BATCH_SIZE,
			BATCHES * BATCH_SIZE);
	}
	exit(0);
}

static __attribute__((noinline)) void nest(struct member *member, long levels)
{
	volatile long locals[6] = { levels };

	if (levels)
		nest(member, levels - 1);
	else
		member->work(member);
	(void)locals[0];
}

static void *run(void *member)
{
	nest(member, depth);
	return NULL;
}

int main(int argc, char **argv)
{
	static struct member members[BATCH_SIZE];
	pthread_t thread;

	if (argc != 3 || (thread_count = strtol(argv[1], NULL, 10)) < 2 ||
	    BATCH_SIZE % thread_count)
		errx(2, "usage: ring THREADS DEPTH, with a power of two for THREADS");
	depth = strtol(argv[2], NULL, 10);
	for (long i = 0; i < thread_count; i++) {
		members[i].next = &members[(i + 1) % thread_count];
		members[i].work = i ? relay : conduct;
		if (pipe(members[i].inbox) ||
		    (i && pthread_create(&thread, NULL, run, &members[i])))
			err(1, "thread %ld", i);
	}
	run(members);
}
