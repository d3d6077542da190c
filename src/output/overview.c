#include "output/overview.h"

#include "common/text.h"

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

char *threads_phrase(const struct analysis *analysis)
{
	const struct selection *selection = &analysis->selection;
	/* How many threads have shared an entry is known only for the whole window. */
	bool whole = !selection->from && selection->to == analysis->profile->slices->len;
	double own = 0, nested = 0;

	for_each_pointer(struct thread_summary, thread, analysis->threads)
		*(thread->nested ? &nested : &own) += whole ? thread->info->lives : 1;
	return g_strdup_printf(nested ? "%s thread%s and %s in children" : "%s thread%s",
			       text_count(own).text, text_plural(own), text_count(nested).text);
}
