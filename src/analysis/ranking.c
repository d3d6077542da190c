/* Puts findings in order, worst first. */
#include <string.h>

#include "analysis/steps.h"
#include "profile/terms.h"

enum tier {
	TIER_INSIGNIFICANT,
	TIER_ONE_SLEEP,	 /* a goroutine that has only to keep its program alive */
	TIER_FOR_OTHERS, /* on a channel or a WaitGroup: the others' own wait is the cause */
	TIER_ASYNCHRONOUS,
	TIER_HOLDS_THREAD,
};

/* Any busy machine has these, and they must not hide a slow peer that takes far more time. */
static bool is_mild(const struct finding *finding)
{
	if (finding->cause->class == CLASS_ON_CPU)
		return !finding->stalls && !is_saturated(finding->worst_thread);
	return finding->cause->class == CLASS_RUNQUEUE &&
	       finding->worst_share < 4 * SIGNIFICANT_SHARE;
}

static enum tier tier_of(const struct finding *finding)
{
	const struct cause *cause = finding->cause;

	if (!finding->significant)
		return TIER_INSIGNIFICANT;
	if (!cause->asynchronous)
		return TIER_HOLDS_THREAD;
	if (cause->class == CLASS_SLEEP && finding->count == 0)
		return TIER_ONE_SLEEP;
	if (cause->class == CLASS_LOCK && strcmp(cause->group, GROUP_OF_MUTEXES) != 0)
		return TIER_FOR_OTHERS;
	return TIER_ASYNCHRONOUS;
}

static void set_tiers(const struct analysis *analysis)
{
	bool all_mild = true;

	for_each_pointer(struct finding, finding, analysis->findings) {
		finding->tier = tier_of(finding);
		all_mild &= finding->tier != TIER_HOLDS_THREAD || is_mild(finding);
	}
	for_each_pointer(struct finding, finding, analysis->findings)
		if (all_mild && finding->tier == TIER_HOLDS_THREAD)
			finding->tier = TIER_ASYNCHRONOUS;
}

static int worst_first(const void *left, const void *right)
{
	const struct finding *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE_DOWN(a->tier, b->tier) ?: COMPARE_DOWN(a->rank_ns, b->rank_ns);
}

/* Saturation is one problem however flat the profile, so its hottest site ranks for all of it. */
static void rank_saturation(const struct analysis *analysis)
{
	struct finding *hottest = NULL;
	u64 all_ns = 0;

	for_each_pointer(struct finding, finding, analysis->findings) {
		if (finding->cause->class != CLASS_ON_CPU || !is_saturated(finding->worst_thread))
			continue;
		all_ns += finding->total_ns;
		if (!hottest || finding->total_ns > hottest->total_ns)
			hottest = finding;
	}
	if (!hottest)
		return;
	hottest->rank_ns = all_ns;
	hottest->significant |= 2 * all_ns >= analysis->window_ns;
}

/* A busy pool has threads to spare, so its hottest site is significant but ranks for itself. */
static void rank_busy_pools(const struct analysis *analysis)
{
	struct finding *hottest = NULL;

	for_each_pointer(struct finding, finding, analysis->findings)
		if (finding->cause->class == CLASS_ON_CPU && finding->worst_thread->in_busy_pool &&
		    (!hottest || finding->total_ns > hottest->total_ns))
			hottest = finding;
	if (hottest)
		hottest->significant = true;
}

void rank_findings(struct analysis *analysis)
{
	drop_blocking_peers(analysis);
	rank_saturation(analysis);
	rank_busy_pools(analysis);
	rank_upstreams(analysis);
	set_tiers(analysis);
	g_ptr_array_sort(analysis->findings, worst_first);
	rank_slowest_stages(analysis);
	g_ptr_array_sort(analysis->findings, worst_first);
}
