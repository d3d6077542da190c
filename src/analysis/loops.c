/* Sums up the event loops of a stretch. */
#include "analysis/steps.h"
#include "profile/rows.h"

static struct thread_summary *loop_thread(const struct workings *workings, u32 index)
{
	struct thread_summary *thread = workings->threads[index];

	return thread && thread->info->loop == LOOP_OWN ? thread : NULL;
}

static int worst_first(const void *a, const void *b)
{
	return COMPARE_DOWN(((const struct stall_summary *)a)->stall.duration_ns,
			    ((const struct stall_summary *)b)->stall.duration_ns);
}

void sum_loops(struct workings *workings)
{
	struct analysis *analysis = workings->analysis;
	struct loop_summary *loops = &analysis->loops;
	u32 from = analysis->selection.from, to = analysis->selection.to;

	for_each_pointer(struct thread_summary, thread, analysis->threads) {
		if (thread->info->loop != LOOP_OWN)
			continue;
		loops->count++;
		loops->wall_ns += thread->totals.wall_ns;
	}
	for_each_row(struct turns, turns, analysis->profile->turns, from, to) {
		if (!loop_thread(workings, turns->thread))
			continue;
		loops->stall_count += turns->stalls;
		loops->stalled_ns += turns->stalled_ns;
		for (int i = 0; i < TURN_LENGTHS; i++)
			loops->lengths[i] += turns->lengths[i];
	}
	loops->stalled_ns = MIN(loops->stalled_ns, loops->wall_ns);
	for_each_row(struct stall, stall, analysis->profile->stalls, from, to) {
		struct portion key = { .thread = loop_thread(workings, stall->thread),
				       .cause = stall->cause };
		const struct portion *portion = g_hash_table_lookup(workings->portions, &key);

		if (!key.thread || (stall->unfinished && stall->slice + 1 != to))
			continue;
		loops->stall_count += stall->unfinished;
		g_array_append_vals(
			loops->stalls,
			&(struct stall_summary){ *stall, portion ? portion->finding : NULL }, 1);
	}
	g_array_sort(loops->stalls, worst_first);
}
