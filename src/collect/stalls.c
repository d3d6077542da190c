/* Shares out each stall of an event loop between the causes in its thread's history. */
#include "collect/history.h"
#include "collect/track.h"
#include "profile/rows.h"

static void charge(struct collector *collector, struct track *track, const struct cause *cause,
		   u64 ns)
{
	profile_add_tally(
		collector->profile,
		&(struct tally){ .thread = track->info->index, .cause = cause, .stalled_ns = ns });
}

/* The state's time is exact; the history, which may be a sample, only divides it. */
static void charge_state(struct collector *collector, struct track *track, enum state state,
			 const struct stall *row)
{
	struct open_stall *stall = &track->stall;
	u64 end = stall->start + row->duration_ns, seen = 0;
	u64 due = row->state_ns[state] - MIN(row->state_ns[state], stall->charged_ns[state]);
	g_autoptr(GArray) blames =
		history_blame(track->history, MAX(stall->start, stall->charged_until[state]), end);
	const struct cause *greatest = NULL;

	for_each_item(struct blame, blame, blames)
		seen += class_state(blame->cause->class) == state ? blame->ns : 0;
	if (!due || (!seen && (row->unfinished || 2 * due < row->duration_ns)))
		return;
	for_each_item(struct blame, blame, blames) {
		if (class_state(blame->cause->class) != state)
			continue;
		greatest = greatest ?: blame->cause;
		charge(collector, track, blame->cause,
		       (u64)((double)due * (double)blame->ns / (double)seen));
	}
	if (!greatest) {
		greatest = cause_unknown(state_class(state), "[not sampled]");
		charge(collector, track, greatest, due);
	}
	stall->charged_ns[state] += due;
	stall->charged_until[state] = end;
	if (due > stall->worst_ns) {
		stall->worst_ns = due;
		stall->worst = greatest;
	}
}

/* A stall that was shown as going on, and has ended in the same slice, counts once. */
static void take_back_unfinished(struct profile *profile, struct track *track)
{
	u32 slice = profile->slices->len;

	if (!track->stall.unfinished || track->stall.unfinished_slice != slice)
		return;
	for_each_row(struct tally, tally, profile->tallies, slice, slice + 1)
		if (tally->thread == track->info->index && tally->flags & TALLY_UNFINISHED)
			tally->stalls = 0;
	for (guint i = profile->stalls->len; i--;) {
		if (g_array_index(profile->stalls, struct stall, i).thread == track->info->index) {
			g_array_remove_index(profile->stalls, i);
			return;
		}
	}
}

static void add_stall(struct collector *collector, struct track *track, const struct turn *turn,
		      bool unfinished)
{
	struct profile *profile = collector->profile;
	struct open_stall *stall = &track->stall;
	struct stall row = {
		.slice = profile->slices->len,
		.thread = track->info->index,
		.start_ns = turn->start - collector->started_at,
		.duration_ns = turn->on_cpu_ns + turn->runqueue_ns + turn->blocked_ns,
		.state_ns = { turn->on_cpu_ns, turn->runqueue_ns, turn->blocked_ns },
		.ready = turn->kept_waiting,
		.unfinished = unfinished,
	};
	struct turns turns = { .slice = row.slice, .thread = row.thread, .stalls = !unfinished };

	if (row.duration_ns < profile->stall_ns || track->info->loop == LOOP_SHARED)
		return;
	if (stall->start != turn->start)
		*stall = (struct open_stall){ .start = turn->start };
	take_back_unfinished(profile, track);
	for (enum state state = 0; state < STATE_COUNT; state++)
		charge_state(collector, track, state, &row);
	/* The wait that holds it up has not been read yet. */
	if (unfinished && 4 * stall->worst_ns < row.duration_ns &&
	    turn->on_cpu_ns < row.duration_ns / 2)
		return;
	row.cause = stall->worst ?: cause_unknown(CLASS_ON_CPU, "[not sampled]");
	g_array_append_val(profile->stalls, row);
	profile_add_tally(profile, &(struct tally){ .thread = row.thread,
						    .cause = row.cause,
						    .flags = unfinished ? TALLY_UNFINISHED : 0,
						    .stalls = 1 });
	turns.stalled_ns = row.duration_ns - MIN(row.duration_ns, stall->counted_ns);
	g_array_append_val(profile->turns, turns);
	stall->counted_ns = row.duration_ns;
	stall->unfinished = unfinished;
	stall->unfinished_slice = row.slice;
}

void collect_stall(void *context, struct thread *thread, const struct turn *turn)
{
	add_stall(context, track_of(context, thread), turn, false);
}

void continue_stall(struct collector *collector, struct track *track)
{
	if (track->turn.start && track->info->loop)
		add_stall(collector, track, &track->turn, true);
}
