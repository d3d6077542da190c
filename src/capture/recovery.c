#include "capture/recovery.h"

#include "common/clock.h"
#include "common/text.h"

/* Rereading must not be what keeps offcpu behind. */
#define REST_FOR_EACH_NS_OF_WORK 10

void recovery_step(struct recovery *recovery, struct tasks *tasks, u64 lost_mappings)
{
	u64 lost_execs = tasks->hooks->counters->lost_execs, began = clock_now();

	if ((lost_execs == recovery->lost_execs && lost_mappings == recovery->lost_mappings) ||
	    began < recovery->resting_until)
		return;
	tasks_reread(tasks, lost_execs != recovery->lost_execs);
	tasks_probe(tasks, false);
	*recovery = (struct recovery){ lost_mappings, lost_execs,
				       began + (clock_now() - began) * REST_FOR_EACH_NS_OF_WORK };
}

void recovery_conclude(const struct tasks *tasks)
{
	const volatile struct counters *counters = tasks->hooks->counters;
	double exits = (double)counters->lost_exits;

	if (counters->lost_exit_ns)
		tasks->sink->notice(
			tasks->sink->context,
			text_interned("The totals lack %s of thread time, from %s thread%s whose "
				      "exit was lost.",
				      text_duration(counters->lost_exit_ns).text,
				      text_count(exits).text, text_plural(exits)));
}
