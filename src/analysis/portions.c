/* Adds up the rows of a stretch, and scales the estimates among them to the exact totals. */
#include <math.h>

#include "analysis/steps.h"
#include "profile/rows.h"

/* A thread with fewer samples shares one scale with others like it. */
#define ENOUGH_SAMPLES 8

/* Rounding, and the split of a wait that was read while open, leave this much over. */
#define NEGLIGIBLE_NS (50 * NS_PER_US)

static bool is_selected(const struct selection *selection, const struct thread_info *thread)
{
	return (!selection->thread || selection->thread == thread) &&
	       (!selection->process || selection->process == thread->process);
}

static struct thread_summary *thread_of(struct workings *workings, u32 index)
{
	const struct analysis *analysis = workings->analysis;
	const struct thread_info *info = analysis->profile->threads->pdata[index];
	struct thread_summary **thread = &workings->threads[index];

	if (!*thread && is_selected(&analysis->selection, info)) {
		*thread = g_new0(struct thread_summary, 1);
		(*thread)->info = info;
		(*thread)->portions = g_ptr_array_new();
	}
	return *thread;
}

/* A stretch can hold the correction of an earlier split without the split itself. */
static void settle(struct totals *totals)
{
	s64 *queued = &totals->state_ns[STATE_RUNQUEUE],
	    *blocked = &totals->state_ns[STATE_BLOCKED];
	s64 off_cpu = MAX(*queued + *blocked, 0);

	*queued = CLAMP(*queued, 0, off_cpu);
	*blocked = off_cpu - *queued;
	totals->throttled_ns = CLAMP(totals->throttled_ns, 0, *queued);
	totals->preempted_ns = CLAMP(totals->preempted_ns, 0, *queued - totals->throttled_ns);
}

void sum_threads(struct workings *workings)
{
	struct analysis *analysis = workings->analysis;
	const struct profile *profile = analysis->profile;

	for_each_row(struct usage, usage, profile->usages, analysis->selection.from,
		     analysis->selection.to) {
		struct thread_summary *thread = thread_of(workings, usage->thread);

		if (thread)
			totals_add(&thread->totals, &usage->totals);
	}
	drop_idle_kernel_threads(workings);
	for (guint i = 0; i < profile->threads->len; i++) {
		struct thread_summary *thread = workings->threads[i];
		GPtrArray **siblings;

		if (!thread)
			continue;
		settle(&thread->totals);
		totals_add(&analysis->totals, &thread->totals);
		g_ptr_array_add(analysis->threads, thread);
		siblings = &workings->processes[thread->info->process->index];
		*siblings = *siblings ?: g_ptr_array_new();
		g_ptr_array_add(*siblings, thread);
	}
}

static guint portion_hash(const void *key)
{
	const struct portion *portion = key;

	return hash_mix(hash_mix(0, (uintptr_t)portion->thread), (uintptr_t)portion->cause);
}

static gboolean portion_equal(const void *left, const void *right)
{
	const struct portion *a = left, *b = right;

	return a->thread == b->thread && a->cause == b->cause;
}

struct portion *portion_of(struct workings *workings, struct thread_summary *thread,
			   const struct cause *cause)
{
	struct portion key = { .thread = thread, .cause = cause };
	struct portion *portion = g_hash_table_lookup(workings->portions, &key);

	if (!portion) {
		portion = g_memdup2(&key, sizeof(key));
		g_hash_table_add(workings->portions, portion);
		g_ptr_array_add(thread->portions, portion);
		g_ptr_array_add(workings->analysis->portions, portion);
	}
	return portion;
}

bool tally_counts(const struct analysis *analysis, const struct tally *tally)
{
	return !(tally->flags & TALLY_UNFINISHED) || tally->slice + 1 == analysis->selection.to;
}

static void add_tally(struct analysis *analysis, struct portion *portion, const struct tally *tally)
{
	bool counts = tally_counts(analysis, tally);

	portion->total_ns += tally->total_ns;
	portion->stalled_ns += tally->stalled_ns;
	portion->max_ns = MAX(portion->max_ns, tally->max_ns);
	portion->ongoing |= tally->flags & TALLY_UNFINISHED && counts && tally->count > 0;
	portion->open |= tally->flags & TALLY_CLIPPED || portion->ongoing;
	if (counts) {
		portion->count += tally->count;
		portion->stalls += tally->stalls;
	}
	if (tally->flags & TALLY_ESTIMATED) {
		portion->estimated_ns += tally->total_ns;
		portion->sampled_lengths |= UINT64_C(1) << tally->bucket % 64;
	}
}

/* How many samples an estimate rests on, at least. Rows cannot tell, as folding merges them. */
static u64 samples_of(const struct portion *portion, u64 threshold_ns)
{
	if (portion->cause->class == CLASS_ON_CPU)
		return (u64)portion->count;
	return MAX((u64)__builtin_popcountll(portion->sampled_lengths),
		   threshold_ns ? portion->estimated_ns / threshold_ns : 0);
}

void sum_portions(struct workings *workings)
{
	struct analysis *analysis = workings->analysis;

	workings->portions = g_hash_table_new(portion_hash, portion_equal);
	for_each_row(struct tally, tally, analysis->profile->tallies, analysis->selection.from,
		     analysis->selection.to) {
		struct thread_summary *thread = workings->threads[tally->thread];
		struct portion *portion =
			thread ? portion_of(workings, thread, tally->cause) : NULL;

		g_ptr_array_add(workings->row_portions, portion);
		if (portion)
			add_tally(analysis, portion, tally);
	}
}

/* One state's time in a thread, or in a pool of threads. */
struct balance {
	double truth, exact, estimated;
	u64 samples;
};

static bool is_in_state(const struct portion *portion, enum state state)
{
	return !portion->cause->asynchronous && class_state(portion->cause->class) == state;
}

static struct balance balance_of(const struct analysis *analysis,
				 const struct thread_summary *thread, enum state state)
{
	struct balance balance = { .truth = (double)thread->totals.state_ns[state] };

	for_each_pointer(struct portion, portion, thread->portions) {
		if (!is_in_state(portion, state))
			continue;
		balance.exact += (double)(portion->total_ns - portion->estimated_ns);
		balance.estimated += (double)portion->estimated_ns;
		balance.samples += samples_of(portion, analysis->quality.threshold_ns);
	}
	return balance;
}

static void scale(struct thread_summary *thread, enum state state, double exact, double estimated)
{
	for_each_pointer(struct portion, portion, thread->portions) {
		double before = (double)portion->total_ns;

		if (!is_in_state(portion, state))
			continue;
		portion->total_ns =
			llround((double)(portion->total_ns - portion->estimated_ns) * exact);
		portion->estimated_ns = llround((double)portion->estimated_ns * estimated);
		portion->total_ns += portion->estimated_ns;
		if (portion->estimated_ns && state != STATE_ON_CPU)
			portion->count *= fraction_of((double)portion->total_ns, before);
	}
}

static bool is_whole_window(const struct analysis *analysis)
{
	return analysis->profile->complete && !analysis->selection.from &&
	       analysis->selection.to == analysis->profile->slices->len;
}

/*
 * Returns whether the thread could be settled by itself. At the edge of a stretch a wait can lie
 * in one slice and part of its time in another, so there exact figures stretch too.
 */
static bool scale_alone(const struct analysis *analysis, struct thread_summary *thread,
			enum state state, const struct balance *balance)
{
	double missing = balance->truth - balance->exact;

	if (missing > 0 && balance->samples >= ENOUGH_SAMPLES)
		scale(thread, state, 1, fraction_of(missing, balance->estimated));
	else if (missing <= 0 || (balance->exact > 0 && !balance->samples &&
				  (missing < NEGLIGIBLE_NS ||
				   (!is_whole_window(analysis) && missing < balance->exact))))
		scale(thread, state, fraction_of(balance->truth, balance->exact), 0);
	else
		return false;
	return true;
}

static void scale_state(struct workings *workings, enum state state)
{
	const struct analysis *analysis = workings->analysis;
	g_autoptr(GPtrArray) pooled = g_ptr_array_new();
	struct balance pool = { 0 };

	for_each_pointer(struct thread_summary, thread, analysis->threads) {
		struct balance balance = balance_of(analysis, thread, state);

		if (scale_alone(analysis, thread, state, &balance))
			continue;
		g_ptr_array_add(pooled, thread);
		pool.truth += balance.truth - balance.exact;
		pool.estimated += balance.estimated;
	}
	for_each_pointer(struct thread_summary, thread, pooled) {
		struct balance balance = balance_of(analysis, thread, state);
		struct portion *unknown;

		/* A few samples must not be made to stand for far more than they did. */
		if (pool.estimated > 0 &&
		    (state == STATE_ON_CPU || pool.truth < 4 * pool.estimated)) {
			scale(thread, state, 1, pool.truth / pool.estimated);
		} else if (balance.estimated > 0) {
			scale(thread, state, 1,
			      (balance.truth - balance.exact) / balance.estimated);
		} else {
			unknown = portion_of(workings, thread,
					     cause_unknown(state_class(state), "[not sampled]"));
			unknown->total_ns += (u64)(balance.truth - balance.exact);
		}
	}
}

void scale_portions(struct workings *workings)
{
	for (enum state state = 0; state < STATE_COUNT; state++)
		scale_state(workings, state);
}
