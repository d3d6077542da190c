// The scenes of waits.go that need C.
package main

/*
#include <time.h>

void calledBack(void);

__attribute__((noinline)) static void c_inner(long length)
{
	struct timespec left = { length / 1000000000, length % 1000000000 };

	while (nanosleep(&left, &left))
		;
}

__attribute__((noinline)) static void c_outer(long length)
{
	c_inner(length);
	__asm__ volatile("");
}

static inline void c_call_back(void)
{
	calledBack();
}
*/
import "C"

func init() {
	scenes["cgo"] = blockInC
	scenes["callback"] = func() { C.c_call_back() }
}

//go:noinline
func blockInC() {
	C.c_outer(C.long(traced())) // mark: cgo
}

//export calledBack
func calledBack() { blockInC() }
