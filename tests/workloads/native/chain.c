/* main calls outer, which calls inner, which sleeps through an inlined helper. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifndef INNER
#define INNER inner
#endif
/* A linker can be told to put this section in a segment of its own. */
#define FAR __attribute__((section("far_text")))

static inline __attribute__((always_inline)) void nap(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = 20000000 }, NULL); /* mark: nap */
}

static __attribute__((noinline)) void INNER(void)
{
	nap(); /* mark: inner */
}

static FAR __attribute__((noinline)) void outer(int naps)
{
	while (naps--)
		INNER(); /* mark: outer */
}

int main(int argc, char **argv)
{
	puts("ready");
	fflush(stdout);
	outer(argc > 1 ? atoi(argv[1]) : 5);
	return 0;
}
