/* Samples the goroutines of every Go process, within a fixed share of a CPU. */
#pragma once

#include "capture/upstreams.h"

struct census {
	struct upstreams *upstreams;
	u64 started_at;
	u64 due_at; /* 0 while no process has goroutines */
};

/* Gives the sink a sample that stands for the time since the last, and sets `due_at`. */
void census_take(struct census *census, u64 now);
