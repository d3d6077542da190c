/* Sleeps once on each of many stacks, which spell their number in binary. Prints how long for. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline, noipa)) /* NOLINT: gcc builds this */

static volatile int sink;

static OWN_FRAME void zero(int rest, int us);
static OWN_FRAME void one(int rest, int us);

static inline __attribute__((always_inline)) void descend(int rest, int us)
{
	if (rest)
		(rest % 2 ? one : zero)(rest / 2, us);
	else
		usleep(us);
	sink = rest;
}

static void zero(int rest, int us)
{
	descend(rest, us);
}

static void one(int rest, int us)
{
	descend(rest, us);
}

static long now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int main(int argc, char **argv)
{
	for (int number = 1; argc > 1 && number <= atoi(argv[1]); number++) {
		long start = now_us();

		descend(number, number % 1000 ? 100 : 20000);
		printf("%d %ld\n", number, now_us() - start);
	}
	return 0;
}
