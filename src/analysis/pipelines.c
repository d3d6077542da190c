/* In a pipeline every stage waits for the slowest, and that one is the cause. */
#include "analysis/steps.h"

#define MOST_STAGES 16

/* The process that `parent` started, and that is or has started `process`; or NULL. */
static const struct process_info *stage_of(const struct process_info *process,
					   const struct process_info *parent)
{
	while (process && process->parent != parent)
		process = process->parent;
	return process;
}

/* The worst finding of the stage at the other end of a pipe, if it explains most of the wait. */
static struct finding *next_stage(const struct analysis *analysis, const struct finding *waiting)
{
	const struct process_info *own = waiting->worst_thread->info->process;

	for_each_pointer(struct finding, finding, analysis->findings) {
		const struct process_info *stage =
			stage_of(finding->worst_thread->info->process, own->parent);

		if (!finding->significant || 2 * finding->rank_ns < waiting->rank_ns)
			break;
		if (stage && stage != own && stage->name == waiting->cause->group)
			return finding;
	}
	return NULL;
}

static bool waits_for_stage(const struct finding *finding)
{
	return finding->cause->class == CLASS_PIPE && !finding->cause->asynchronous &&
	       !finding->under->len;
}

void rank_slowest_stages(const struct analysis *analysis)
{
	for_each_pointer(struct finding, finding, analysis->findings) {
		struct finding *slowest = finding, *next;
		int stages = 0;

		if (!finding->significant)
			break;
		while (stages < MOST_STAGES && waits_for_stage(slowest) &&
		       (next = next_stage(analysis, slowest))) {
			slowest = next;
			stages++;
		}
		/* Stages that wait for each other have no slowest. */
		if (stages && stages < MOST_STAGES)
			slowest->rank_ns = MAX(slowest->rank_ns, finding->rank_ns + 1);
	}
}
