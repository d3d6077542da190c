/* A shared library whose one entry point sleeps in a function called NAME. */
#include <unistd.h>

static __attribute__((noinline)) int NAME(void)
{
	return usleep(50000) + 1;
}

int run(void)
{
	return NAME() - 1;
}
