#include "output/time_split.h"

struct time_split time_split_of(const struct analysis *analysis)
{
	struct time_split split = { 0 };

	for_each_pointer(struct portion, portion, analysis->portions) {
		int part = portion->idle_reason ? PART_IDLE : portion->cause->class;

		split.without_children |= portion->thread->nested;
		if (portion->thread->nested || portion->cause->asynchronous)
			continue;
		split.part_ns[part] += portion->total_ns;
		split.wall_ns += portion->total_ns;
		/* Samples only divide the time on a CPU: its sum is exact. */
		split.estimated[part] |= portion->estimated_ns && part != CLASS_ON_CPU;
	}
	return split;
}
