#include "profile/profile.h"

#include <math.h>
#include <string.h>

#include "profile/rows.h"

#define BUCKETS_PER_DOUBLING 16

static void source_free(void *source)
{
	g_strfreev(((struct source *)source)->lines);
	g_free(source);
}

struct profile *profile_new(void)
{
	struct profile *profile = g_new0(struct profile, 1);

	profile->processes = g_ptr_array_new_with_free_func(g_free);
	profile->threads = g_ptr_array_new_with_free_func(g_free);
	profile->slices = g_array_new(FALSE, FALSE, sizeof(struct slice));
	profile->usages = g_array_new(FALSE, FALSE, sizeof(struct usage));
	profile->tallies = g_array_new(FALSE, FALSE, sizeof(struct tally));
	profile->turns = g_array_new(FALSE, FALSE, sizeof(struct turns));
	profile->stalls = g_array_new(FALSE, FALSE, sizeof(struct stall));
	profile->sources = g_ptr_array_new_with_free_func(source_free);
	profile->notices = g_ptr_array_new();
	profile->source_of = g_hash_table_new(NULL, NULL);
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	g_ptr_array_unref(profile->processes);
	g_ptr_array_unref(profile->threads);
	g_array_unref(profile->slices);
	g_array_unref(profile->usages);
	g_array_unref(profile->tallies);
	g_array_unref(profile->turns);
	g_array_unref(profile->stalls);
	g_ptr_array_unref(profile->sources);
	g_ptr_array_unref(profile->notices);
	g_hash_table_unref(profile->source_of);
	g_free(profile);
}

struct process_info *profile_add_process(struct profile *profile)
{
	struct process_info *process = g_new0(struct process_info, 1);

	process->index = profile->processes->len;
	process->changed = profile->slices->len;
	g_ptr_array_add(profile->processes, process);
	return process;
}

struct thread_info *profile_add_thread(struct profile *profile)
{
	struct thread_info *thread = g_new0(struct thread_info, 1);

	thread->index = profile->threads->len;
	thread->lives = 1;
	thread->changed = profile->slices->len;
	g_ptr_array_add(profile->threads, thread);
	return thread;
}

void profile_add_tally(struct profile *profile, const struct tally *tally)
{
	struct tally row = *tally;

	row.slice = profile->slices->len;
	g_array_append_val(profile->tallies, row);
}

void profile_add_source(struct profile *profile, const struct frame *site, u32 first_line,
			char **lines)
{
	struct source *source = g_new(struct source, 1);

	*source = (struct source){ site, first_line, lines };
	g_ptr_array_add(profile->sources, source);
	g_hash_table_insert(profile->source_of, (void *)site, source);
}

bool profile_add_notice(struct profile *profile, const char *text)
{
	text = intern(text);
	if (g_ptr_array_find(profile->notices, text, NULL))
		return false;
	g_ptr_array_add(profile->notices, (void *)text);
	return true;
}

static void sum_tally(struct slice *slice, const struct tally *tally)
{
	const struct cause *cause = tally->cause;

	if (cause->asynchronous)
		slice->asynchronous_ns += cause->idleness ? 0 : tally->total_ns;
	else if (cause->idleness && !cause->in_turn)
		slice->idle_ns += tally->total_ns;
	else if (class_state(cause->class) == STATE_BLOCKED)
		slice->class_ns[cause->class] += tally->total_ns;
}

/* An estimate has no more than seven bits of meaning, and the rest would fill a recording. */
static double shortened(double value, double (*to_whole)(double))
{
	int exponent;
	double digits = to_whole(frexp(value, &exponent) * 128);

	return ldexp(digits / 128, exponent);
}

static void shorten_estimate(struct tally *tally)
{
	tally->count = shortened(tally->count, round);
	tally->total_ns = (u64)shortened((double)tally->total_ns, round);
	tally->max_ns = (u64)shortened((double)tally->max_ns, floor);
}

void profile_seal(struct profile *profile, u64 end_ns, const struct quality *quality)
{
	struct slice slice = { .end_ns = end_ns, .quality = *quality };
	u32 open = profile->slices->len;
	struct totals exact = { 0 };

	rows_settle_tallies(profile->tallies, open);
	for_each_row(struct tally, tally, profile->tallies, open, open + 1) {
		if (tally->flags & TALLY_ESTIMATED)
			shorten_estimate(tally);
		sum_tally(&slice, tally);
	}
	for_each_row(struct usage, usage, profile->usages, open, open + 1)
		totals_add(&exact, &usage->totals);
	for_each_row(struct turns, turns, profile->turns, open, open + 1)
		slice.stalled_ns += turns->stalled_ns;
	for_each_row(struct stall, stall, profile->stalls, open, open + 1) {
		slice.stalls++;
		slice.worst_stall_ns = MAX(slice.worst_stall_ns, stall->duration_ns);
	}
	slice.class_ns[CLASS_ON_CPU] = MAX(exact.state_ns[STATE_ON_CPU], 0);
	slice.class_ns[CLASS_THROTTLED] = MAX(exact.throttled_ns, 0);
	slice.class_ns[CLASS_RUNQUEUE] =
		MAX(exact.state_ns[STATE_RUNQUEUE] - exact.throttled_ns, 0);
	g_array_append_val(profile->slices, slice);
}

const struct source *profile_source(const struct profile *profile, const struct frame *site)
{
	return g_hash_table_lookup(profile->source_of, site);
}

const char *profile_source_line(const struct profile *profile, const struct frame *site)
{
	const struct source *source = profile_source(profile, site);
	const char *line = source ? source->lines[site->line - source->first_line] : NULL;

	return line ? line + strspn(line, " \t") : NULL;
}

u64 profile_slice_start(const struct profile *profile, u32 slice)
{
	return slice ? g_array_index(profile->slices, struct slice, slice - 1).end_ns : 0;
}

struct slice profile_sum_slices(const struct profile *profile, u32 from, u32 to)
{
	struct slice sum = { .end_ns = profile_slice_start(profile, to) };

	for (u32 at = from; at < to; at++) {
		const struct slice *slice = &g_array_index(profile->slices, struct slice, at);

		for (int each = 0; each < CLASS_COUNT; each++)
			sum.class_ns[each] += slice->class_ns[each];
		sum.idle_ns += slice->idle_ns;
		sum.asynchronous_ns += slice->asynchronous_ns;
		sum.stalled_ns += slice->stalled_ns;
		sum.stalls += slice->stalls;
		sum.worst_stall_ns = MAX(sum.worst_stall_ns, slice->worst_stall_ns);
	}
	return sum;
}

void totals_add(struct totals *sum, const struct totals *more)
{
	sum->wall_ns += more->wall_ns;
	for (int state = 0; state < STATE_COUNT; state++)
		sum->state_ns[state] += more->state_ns[state];
	sum->preempted_ns += more->preempted_ns;
	sum->throttled_ns += more->throttled_ns;
	sum->waits += more->waits;
	sum->preemptions += more->preemptions;
	sum->migrations += more->migrations;
}

u16 bucket_of(u64 ns)
{
	return (u16)(log2((double)MAX(ns, 1)) * BUCKETS_PER_DOUBLING) + 1;
}

u64 bucket_middle(u16 bucket)
{
	return (u64)MIN(exp2((bucket - 0.5) / BUCKETS_PER_DOUBLING), (double)INT64_MAX);
}
