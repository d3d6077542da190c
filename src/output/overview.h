/* What every report opens with: how many threads there were, and where their wall time went. */
#pragma once

#include "analysis/analysis.h"

/* After the classes. */
#define PART_IDLE CLASS_COUNT

/* Children that are waited for are left out: their time is in their parents' already. */
struct time_split {
	u64 wall_ns, part_ns[PART_IDLE + 1];
	bool estimated[PART_IDLE + 1];
	bool without_children; /* there were some to leave out */
};

struct time_split time_split_of(const struct analysis *analysis);

/* "2 threads", or "1 thread and 1,500 in children". Free it. */
char *threads_phrase(const struct analysis *analysis);
