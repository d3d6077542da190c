/* The clocks that offcpu reads. */
#pragma once

#include <time.h>

#include "common/base.h"

static inline u64 clock_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

/* The clock that the kernel's records use. */
u64 clock_now(void);
