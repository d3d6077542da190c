#include "profile/rows.h"

#include <stdlib.h>
#include <string.h>

#define FOLDED_STALLS 1000

struct row {
	u32 slice, thread;
};

static void *row_at(const GArray *rows, guint position)
{
	return rows->data + (size_t)position * g_array_get_element_size((GArray *)rows);
}

guint profile_first_row(const GArray *rows, u32 slice)
{
	guint low = 0, high = rows->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (((struct row *)row_at(rows, middle))->slice < slice)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void *rows_at(const GArray *rows, u32 slice)
{
	return rows->data ? row_at(rows, profile_first_row(rows, slice)) : NULL;
}

struct merger {
	GHashFunc hash;
	GEqualFunc alike;
	void (*add)(void *sum, const void *row);
};

static void merge(GArray *rows, guint from, guint to, const struct merger *merger)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(merger->hash, merger->alike);
	guint kept = from;

	for (guint i = from; i < to; i++) {
		void *row = row_at(rows, i), *sum = g_hash_table_lookup(seen, row);

		if (sum)
			merger->add(sum, row);
		else
			g_hash_table_add(seen, memmove(row_at(rows, kept++), row,
						       g_array_get_element_size(rows)));
	}
	if (kept < to)
		g_array_remove_range(rows, kept, to - kept);
}

static guint tally_hash(const void *row)
{
	const struct tally *tally = row;

	return hash_mix(hash_mix(0, (uintptr_t)tally->cause),
			(u64)tally->thread << 32 | tally->bucket << 8 | tally->flags);
}

static gboolean tally_alike(const void *left, const void *right)
{
	const struct tally *a = left, *b = right;

	return a->cause == b->cause && a->thread == b->thread && a->bucket == b->bucket &&
	       a->flags == b->flags;
}

void rows_add_tally(void *to, const void *row)
{
	const struct tally *tally = row;
	struct tally *sum = to;

	sum->count += tally->count;
	sum->stalls += tally->stalls;
	sum->total_ns += tally->total_ns;
	sum->stalled_ns += tally->stalled_ns;
	sum->max_ns = MAX(sum->max_ns, tally->max_ns);
}

static const struct merger tally_merger = { tally_hash, tally_alike, rows_add_tally };

static int tally_order(const void *left, const void *right)
{
	const struct tally *a = left, *b = right;

	if (a->cause != b->cause)
		return COMPARE_DOWN(b->cause->serial, a->cause->serial);
	return (a->flags - b->flags) ?: (a->bucket - b->bucket) ?: COMPARE_DOWN(b->thread, a->thread);
}

/* In this order each row is much like the last, which makes a recording a third smaller. */
void rows_settle_tallies(GArray *tallies, u32 slice)
{
	guint first = profile_first_row(tallies, slice);

	merge(tallies, first, tallies->len, &tally_merger);
	if (first < tallies->len)
		qsort(row_at(tallies, first), tallies->len - first, sizeof(struct tally),
		      tally_order);
}

static guint thread_hash(const void *row)
{
	return ((const struct row *)row)->thread;
}

static gboolean same_thread(const void *a, const void *b)
{
	return thread_hash(a) == thread_hash(b);
}

static void usage_add(void *sum, const void *row)
{
	totals_add(&((struct usage *)sum)->totals, &((const struct usage *)row)->totals);
}

static void turns_add(void *to, const void *row)
{
	const struct turns *turns = row;
	struct turns *sum = to;

	sum->stalls += turns->stalls;
	sum->stalled_ns += turns->stalled_ns;
	for (int i = 0; i < TURN_LENGTHS; i++)
		sum->lengths[i] += turns->lengths[i];
}

/* Moves the rows of slices `from` to `to` into the first, and returns where they end. */
static guint gather(GArray *rows, u32 from, u32 to)
{
	guint end = profile_first_row(rows, to);

	for (guint i = profile_first_row(rows, from); i < end; i++)
		((struct row *)row_at(rows, i))->slice = from;
	return end;
}

static void fold_rows(GArray *rows, u32 from, u32 to, const struct merger *merger)
{
	guint end = gather(rows, from, to);

	merge(rows, profile_first_row(rows, from), end, merger);
}

static int worst_first(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
	const struct stall *a = left, *b = right;

	return (a->unfinished - b->unfinished) ?: COMPARE_DOWN(a->duration_ns, b->duration_ns);
}

static void fold_stalls(GArray *stalls, u32 from, u32 to)
{
	guint first = profile_first_row(stalls, from), count = gather(stalls, from, to) - first;
	guint kept = MIN(count, FOLDED_STALLS);

	if (!count)
		return;
	g_qsort_with_data(row_at(stalls, first), (gint)count, sizeof(struct stall), worst_first,
			  NULL);
	while (kept && g_array_index(stalls, struct stall, first + kept - 1).unfinished)
		kept--;
	g_array_remove_range(stalls, first + kept, count - kept);
}

static void fold_slices(struct profile *profile, u32 from, u32 to)
{
	for_each_row(struct tally, tally, profile->tallies, from, to) {
		if (!(tally->flags & TALLY_UNFINISHED))
			continue;
		tally->flags &= ~TALLY_UNFINISHED;
		tally->count = tally->stalls = tally->bucket = 0;
	}
	fold_rows(profile->tallies, from, to, &tally_merger);
	fold_rows(profile->usages, from, to,
		  &(struct merger){ thread_hash, same_thread, usage_add });
	fold_rows(profile->turns, from, to,
		  &(struct merger){ thread_hash, same_thread, turns_add });
	fold_stalls(profile->stalls, from, to);
}

void profile_fold(struct profile *profile, u32 keep)
{
	u32 end = profile->slices->len - MIN(MAX(keep, 1), profile->slices->len);
	u32 fence = MIN(profile->fence, end);

	if (end <= MAX(profile->folded, 1))
		return;
	profile->folded = end;
	fold_slices(profile, 0, fence);
	fold_slices(profile, fence, end);
}
