/* After records were lost: mends what /proc can still tell, and states what it cannot. */
#pragma once

#include "capture/tasks.h"

struct recovery {
	u64 lost_mappings, lost_execs; /* that have been made up for */
	u64 resting_until;
};

/* Call it after each batch of records. `lost_mappings` counts from the start. */
void recovery_step(struct recovery *recovery, struct tasks *tasks, u64 lost_mappings);

/* Tells the sink of the time that is missing from the totals, if any is. */
void recovery_conclude(const struct tasks *tasks);
