#include <string.h>

#include "analysis/steps.h"
#include "common/text.h"

struct selection selection_whole(const struct profile *profile)
{
	return (struct selection){ .to = profile->slices->len };
}

void thread_summary_free(void *thread)
{
	g_ptr_array_unref(((struct thread_summary *)thread)->portions);
	g_free(thread);
}

static void finding_free(void *any)
{
	struct finding *finding = any;

	g_ptr_array_unref(finding->portions);
	g_array_unref(finding->variants);
	g_array_unref(finding->histogram);
	g_ptr_array_unref(finding->under);
	g_free(finding->detail);
	g_free(finding);
}

const struct frame *marker_in(const struct stack *stack)
{
	for (u32 i = 0; i < stack->depth; i++)
		if (stack->frames[i]->role == ROLE_MARKER)
			return stack->frames[i];
	return NULL;
}

bool has_function(const struct stack *stack, const char *part)
{
	for (u32 i = 0; i < stack->depth; i++)
		if (stack->frames[i]->function && strstr(stack->frames[i]->function, part))
			return true;
	return false;
}

static void sum_classes(struct analysis *analysis)
{
	g_autoptr(GHashTable) cut = g_hash_table_new(NULL, NULL);

	for_each_pointer(struct portion, portion, analysis->portions) {
		const struct cause *cause = portion->cause;
		bool stackless = !cause->site || cause->site->role == ROLE_MARKER;

		if (!stackless && marker_in(cause->stack))
			g_hash_table_add(cut, (void *)cause->stack);
		if (cause->asynchronous)
			continue;
		*(portion->idle_reason ? &analysis->idle_ns : &analysis->class_ns[cause->class]) +=
			portion->total_ns;
		if (cause->class == CLASS_ON_CPU)
			continue;
		analysis->estimated |= portion->estimated_ns > 0;
		analysis->stackless_ns += stackless ? portion->total_ns : 0;
	}
	analysis->cut_stacks = g_hash_table_size(cut);
}

static struct quality quality_before(const struct profile *profile, u32 slice)
{
	return slice ? g_array_index(profile->slices, struct slice, slice - 1).quality
		     : (struct quality){ 0 };
}

static void sum_quality(struct analysis *analysis)
{
	const struct profile *profile = analysis->profile;
	struct quality before = quality_before(profile, analysis->selection.from);
	struct quality *quality = &analysis->quality;

	*quality = quality_before(profile, analysis->selection.to);
	quality->lost_events -= before.lost_events;
	quality->gaps -= before.gaps;
	quality->own_cpu_ns -= before.own_cpu_ns;
}

static void state_losses(struct analysis *analysis)
{
	const struct profile *profile = analysis->profile;
	const struct quality *quality = &analysis->quality;

	for_each_pointer(char, notice, profile->notices)
		g_ptr_array_add(analysis->notices, g_strdup(notice));
	if (quality->lost_events)
		g_ptr_array_add(
			analysis->notices,
			g_strdup_printf("%s event%s lost, as offcpu fell behind: some stacks, "
					"stalls or short-lived threads may be missing.",
					text_count((double)quality->lost_events).text,
					quality->lost_events == 1 ? " was" : "s were"));
	if (fraction_of((double)analysis->stackless_ns, (double)analysis->totals.wall_ns) >= 0.01)
		g_ptr_array_add(analysis->notices,
				g_strdup_printf("%s of waiting is counted, but has no stack.",
						text_duration(analysis->stackless_ns).text));
}

struct analysis *analysis_new(const struct profile *profile, const struct selection *selection)
{
	struct analysis *analysis = g_new(struct analysis, 1);
	u64 start_ns = profile_slice_start(profile, selection->from);
	struct workings workings = {
		.analysis = analysis,
		.threads = g_new0(struct thread_summary *, profile->threads->len),
		.processes = g_new0(GPtrArray *, profile->processes->len),
		.row_portions = g_ptr_array_new(),
	};

	*analysis = (struct analysis){
		.profile = profile,
		.selection = *selection,
		.start_ns = start_ns,
		.window_ns = profile_slice_start(profile, selection->to) - start_ns,
		.threads = g_ptr_array_new_with_free_func(thread_summary_free),
		.portions = g_ptr_array_new_with_free_func(g_free),
		.findings = g_ptr_array_new(),
		.idle = g_ptr_array_new(),
		.services = g_ptr_array_new_with_free_func(g_free),
		.loops.stalls = g_array_new(FALSE, FALSE, sizeof(struct stall_summary)),
		.notices = g_ptr_array_new_with_free_func(g_free),
		.owned = g_ptr_array_new_with_free_func(finding_free),
	};
	sum_quality(analysis);
	sum_threads(&workings);
	sum_portions(&workings);
	scale_portions(&workings);
	set_idle_apart(&workings);
	settle_upstreams(&workings);
	settle_goroutines(&workings);
	find_hung_handlers(&workings);
	group_findings(&workings);
	sum_findings(analysis);
	rank_findings(analysis);
	explain_findings(analysis);
	rank_services(&workings);
	sum_loops(&workings);
	sum_classes(analysis);
	state_losses(analysis);
	give_verdict(analysis);

	for (guint i = 0; i < profile->processes->len; i++)
		g_clear_pointer(&workings.processes[i], g_ptr_array_unref);
	g_free(workings.processes);
	g_free(workings.threads);
	g_ptr_array_unref(workings.row_portions);
	g_hash_table_unref(workings.portions);
	return analysis;
}

void analysis_free(struct analysis *analysis)
{
	if (!analysis)
		return;
	g_ptr_array_unref(analysis->threads);
	g_ptr_array_unref(analysis->portions);
	g_ptr_array_unref(analysis->findings);
	g_ptr_array_unref(analysis->idle);
	g_ptr_array_unref(analysis->services);
	g_array_unref(analysis->loops.stalls);
	g_ptr_array_unref(analysis->notices);
	g_ptr_array_unref(analysis->owned);
	g_free(analysis->verdict_text);
	g_free(analysis);
}
