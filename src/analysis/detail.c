/* Further facts on a finding: how a thread lost its CPU or the GIL, and how thin a sample is. */
#include <string.h>

#include "analysis/phrases.h"
#include "analysis/steps.h"
#include "common/text.h"
#include "profile/terms.h"

#define THIN_SAMPLES 10
#define NOTABLE_RUNQUEUE_SHARE 0.05

/* Traced threads that have only the CPUs of `starved`, and want them. */
static u32 crowd_beside(const struct analysis *analysis, const struct thread_summary *starved)
{
	u32 crowd = 0;

	for_each_pointer(struct thread_summary, thread, analysis->threads)
		crowd += thread->info->affinity == starved->info->affinity &&
			 fraction_of((double)(thread->totals.state_ns[STATE_RUNQUEUE] +
					      thread->totals.state_ns[STATE_ON_CPU]),
				     (double)analysis->window_ns) >= NOTABLE_RUNQUEUE_SHARE;
	return crowd;
}

static char *contention(const struct finding *finding, const struct analysis *analysis)
{
	const struct thread_summary *thread = finding->worst_thread;
	const struct totals *totals = &thread->totals;
	double queued_ns = (double)(totals->state_ns[STATE_RUNQUEUE] - totals->throttled_ns);
	double preempted = fraction_of((double)totals->preempted_ns, queued_ns);
	u32 crowd = finding->significant ? crowd_beside(analysis, thread) : 0;
	u32 cpus = thread->info->cpus_allowed;
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%s after preemption, %s after waking; %s migration%s; ",
			text_percent(preempted).text, text_percent(1 - preempted).text,
			text_count((double)totals->migrations).text,
			text_plural((double)totals->migrations));
	if (cpus < analysis->profile->cpus)
		g_string_append_printf(text, "pinned to CPU%s %s of %u", text_plural(cpus),
				       thread->info->affinity, analysis->profile->cpus);
	else
		g_string_append_printf(text, "not pinned (CPU%s %s)", text_plural(cpus),
				       thread->info->affinity);
	if (crowd > cpus)
		g_string_append_printf(text, "; %u busy threads of the target share %u CPU%s",
				       crowd, cpus, text_plural(cpus));
	g_string_append_c(text, '.');
	return g_string_free(text, FALSE);
}

/* Whoever computes in Python holds the GIL. */
static char *gil_holder(const struct finding *finding, const struct analysis *analysis)
{
	g_autoptr(GHashTable) sums = g_hash_table_new(NULL, NULL);
	const struct frame *hottest = NULL;
	u64 hottest_ns = 0;

	for_each_pointer(struct portion, portion, analysis->portions) {
		const struct frame *site = portion->cause->site;
		u64 sum;

		if (portion->cause->class != CLASS_ON_CPU || !site || site->kind != FRAME_PYTHON ||
		    portion->thread->info->process != finding->worst_thread->info->process)
			continue;
		sum = GPOINTER_TO_SIZE(g_hash_table_lookup(sums, site)) + portion->total_ns;
		g_hash_table_insert(sums, (void *)site, GSIZE_TO_POINTER(sum));
		if (sum > hottest_ns) {
			hottest = site;
			hottest_ns = sum;
		}
	}
	return hottest ? g_strdup_printf("Its threads compute most at %s, in %s.",
					 site_label(hottest), frame_name(hottest))
		       : NULL;
}

char *finding_detail(const struct finding *finding, const struct analysis *analysis)
{
	if (is_upstream(finding->cause))
		return upstream_detail(finding);
	if (finding->cause->asynchronous && finding->under->len)
		return g_strdup("The other end was not seen, and is taken to be this child.");
	if (finding->cause->class == CLASS_RUNQUEUE && !finding->cause->asynchronous)
		return contention(finding, analysis);
	if (finding->significant && finding->cause->class == CLASS_LOCK &&
	    strstr(finding->cause->group, GIL_NAME))
		return gil_holder(finding, analysis);
	if (finding->cause->class == CLASS_ON_CPU && finding->count < THIN_SAMPLES)
		return g_strdup_printf(
			"The evidence is thin: %.0f sample%s. Watch for longer, or raise "
			"--hz.",
			finding->count, text_plural(finding->count));
	return NULL;
}
