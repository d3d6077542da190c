/* The processes that a user might want to trace, from /proc. */
#pragma once

#include "common/base.h"

/* The fields of a thread's schedstat file, in order. */
enum activity {
	ACTIVITY_ON_CPU,
	ACTIVITY_RUNQUEUE,
	ACTIVITY_WAKES,
	ACTIVITY_COUNT
};

struct candidate {
	pid_t pid;
	char *command; /* hostile */
	char *user;
	char *ports; /* on which it listens for TCP, as "80,443" */
	u32 threads;
	u64 counts[ACTIVITY_COUNT], counted_at;
	double rates[ACTIVITY_COUNT]; /* a second: since the earlier list, or else over its life */
};

/* Servers first, then the most often woken; no kernel threads. `earlier` may be NULL. */
GPtrArray *candidates_list(const GPtrArray *earlier);
