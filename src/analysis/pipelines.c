/* Stages of a pipeline wait for the slowest, as a future does for its job: that is the cause. */
#include "analysis/steps.h"
#include "profile/terms.h"

#define MOST_STAGES 16

const struct process_info *stage_of(const struct process_info *process,
				    const struct process_info *parent)
{
	while (process && process->parent != parent)
		process = process->parent;
	return process;
}

static bool is_other_end(const struct finding *waiting, const struct finding *finding)
{
	const struct process_info *own = waiting->worst_thread->info->process;
	const struct process_info *stage =
		stage_of(finding->worst_thread->info->process, own->parent);

	return waiting->cause->class == CLASS_PIPE && !waiting->under->len && stage &&
	       stage != own && stage->name == waiting->cause->group;
}

static bool is_job(const struct finding *waiting, const struct finding *finding)
{
	static const char *const results[] = { GROUP_OF_FUTURES, GROUP_OF_POOL_RESULTS,
					       GROUP_OF_QUEUED_TASKS, NULL };
	const struct cause *job = waiting->cause->meanwhile;

	return job && finding != waiting && job->class == finding->cause->class &&
	       job->site == finding->cause->site && g_strv_contains(results, waiting->cause->group);
}

/* The worst finding of what it waits for, if that explains most of the wait. */
static struct finding *next_stage(const struct analysis *analysis, const struct finding *waiting)
{
	for_each_pointer(struct finding, finding, analysis->findings) {
		if (waiting->cause->asynchronous || !finding->significant ||
		    2 * finding->rank_ns < waiting->rank_ns)
			break;
		if (is_other_end(waiting, finding) || is_job(waiting, finding))
			return finding;
	}
	return NULL;
}

void rank_slowest_stages(const struct analysis *analysis)
{
	for_each_pointer(struct finding, finding, analysis->findings) {
		struct finding *slowest = finding, *next;
		int stages = 0;

		if (!finding->significant)
			break;
		while (stages < MOST_STAGES && (next = next_stage(analysis, slowest))) {
			slowest = next;
			stages++;
		}
		/* Stages that wait for each other have no slowest. */
		if (stages && stages < MOST_STAGES)
			slowest->rank_ns = MAX(slowest->rank_ns, finding->rank_ns + 1);
	}
}
