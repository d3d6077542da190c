/* Fills a finding in: its figures, the cause that stands for it, and its notes. */
#include <stddef.h>

#include "analysis/steps.h"
#include "profile/terms.h"

/* What its waker was doing is shown if that is known for this much of a finding. */
#define KNOWN_SHARE 0.1

void histogram_add(GArray *histogram, u16 bucket, double count)
{
	struct histogram_bar *bars = (void *)histogram->data;
	guint low = 0, high = histogram->len;

	/* In a long recording few buckets are empty, which leaves few places to look. */
	if (high && bucket > bars[0].bucket && bucket <= bars[high - 1].bucket) {
		low = high - MIN(high, bars[high - 1].bucket - bucket + 1U);
		high = MIN(high, (guint)(bucket - bars[0].bucket));
	}
	while (low < high) {
		guint middle = (low + high) / 2;

		if (bars[middle].bucket < bucket)
			low = middle + 1;
		else
			high = middle;
	}
	if (low < histogram->len && bars[low].bucket == bucket)
		bars[low].count += count;
	else if (count > 0)
		g_array_insert_vals(histogram, low, &(struct histogram_bar){ bucket, count }, 1);
}

static u64 percentile(const struct finding *finding, double fraction)
{
	double all = 0, below = 0;

	for_each_item(struct histogram_bar, bar, finding->histogram)
		all += bar->count;
	for_each_item(struct histogram_bar, bar, finding->histogram) {
		below += bar->count;
		if (below >= fraction * all)
			return bar->bucket == bucket_of(finding->max_ns)
				       ? finding->max_ns
				       : MIN(bucket_middle(bar->bucket), finding->max_ns);
	}
	return finding->max_ns;
}

/* Short of saturation, computing counts only inside stalls. */
static u64 counted_ns(const struct portion *portion)
{
	if (portion->cause->class == CLASS_ON_CPU && !computing_counts(portion->thread))
		return portion->stalled_ns;
	return portion->total_ns;
}

static int heaviest_portion_first(const void *a, const void *b)
{
	return COMPARE_DOWN(counted_ns(*(void *const *)a), counted_ns(*(void *const *)b));
}

static const void *field_of(const struct portion *portion, size_t offset)
{
	return *(const void *const *)((const char *)portion->cause + offset);
}

/* Keeps the portions that share the heaviest value of a cause's field, if one has `least_ns`. */
static void narrow(GPtrArray *portions, size_t offset, u64 least_ns)
{
	g_autoptr(GHashTable) sums = NULL;
	const void *best = NULL;
	u64 best_ns = least_ns;
	guint kept = 0;

	if (portions->len < 2)
		return;
	sums = g_hash_table_new(NULL, NULL);
	for_each_pointer(struct portion, portion, portions) {
		const void *value = field_of(portion, offset);
		u64 sum = GPOINTER_TO_SIZE(g_hash_table_lookup(sums, value)) + counted_ns(portion);

		g_hash_table_insert(sums, (void *)value, GSIZE_TO_POINTER(sum));
		if (value && sum > best_ns) {
			best = value;
			best_ns = sum;
		}
	}
	if (!best)
		return;
	for_each_pointer(struct portion, portion, portions)
		if (field_of(portion, offset) == best)
			portions->pdata[kept++] = portion;
	g_ptr_array_set_size(portions, (gint)kept);
}

static const struct cause *typical_cause(const struct finding *finding)
{
	g_autoptr(GPtrArray) places = g_ptr_array_copy(finding->portions, NULL, NULL);
	g_autoptr(GPtrArray) wakers = NULL;
	const struct cause *woken;
	struct cause cause;

	narrow(places, offsetof(struct cause, resource), 0);
	wakers = g_ptr_array_copy(places, NULL, NULL);
	narrow(places, offsetof(struct cause, site), 0);
	narrow(places, offsetof(struct cause, stack), 0);
	narrow(wakers, offsetof(struct cause, meanwhile),
	       (u64)(KNOWN_SHARE *
		     (double)g_array_index(finding->variants, struct variant, 0).total_ns));
	narrow(wakers, offsetof(struct cause, waker), 0);
	cause = *((struct portion *)places->pdata[0])->cause;
	woken = ((struct portion *)wakers->pdata[0])->cause;
	cause.waker = woken->waker;
	cause.waker_kind = woken->waker_kind;
	cause.meanwhile = woken->meanwhile;
	return cause_intern(&cause);
}

static int heaviest_variant_first(const void *a, const void *b)
{
	return COMPARE_DOWN(((const struct variant *)a)->total_ns,
			    ((const struct variant *)b)->total_ns);
}

static void add_variant(GArray *variants, const struct portion *portion)
{
	struct variant fresh = { portion->cause->resource, counted_ns(portion),
				 portion->uncounted ? 0 : portion->count };

	for_each_item(struct variant, variant, variants) {
		if (variant->resource == fresh.resource) {
			variant->total_ns += fresh.total_ns;
			variant->count += fresh.count;
			return;
		}
	}
	g_array_append_val(variants, fresh);
}

/* The portions of one thread stand together, as they were placed. */
static void share_out(struct finding *finding, const struct analysis *analysis)
{
	const struct portion *const *portions = (void *)finding->portions->pdata;
	/* A command's window is a little longer than its life. */
	double least_wall_ns = MIN((double)analysis->window_ns, (double)analysis->totals.wall_ns);
	double wall_ns = 0, thread_ns = 0, worst_ns = -1;

	for (guint i = 0; i < finding->portions->len; i++) {
		const struct thread_summary *thread = portions[i]->thread;

		thread_ns += (double)counted_ns(portions[i]);
		if (i + 1 < finding->portions->len && portions[i + 1]->thread == thread)
			continue;
		finding->thread_count++;
		wall_ns += (double)thread->totals.wall_ns;
		if (thread_ns > worst_ns) {
			worst_ns = thread_ns;
			finding->worst_thread = thread;
			finding->worst_share =
				MIN(fraction_of(thread_ns, (double)thread->totals.wall_ns), 1);
		}
		thread_ns = 0;
	}
	if (portions[0]->cause->asynchronous)
		finding->share =
			fraction_of((double)finding->total_ns, (double)analysis->window_ns);
	else
		finding->share =
			MIN(fraction_of((double)finding->total_ns, MAX(wall_ns, least_wall_ns)), 1);
}

bool roams_threads(const struct finding *finding)
{
	return finding->thread_count > 1 && class_state(finding->cause->class) == STATE_BLOCKED &&
	       runtime_is_go(finding->worst_thread->info->process->runtime);
}

static void summarise(struct finding *finding, const struct analysis *analysis)
{
	for_each_pointer(struct portion, portion, finding->portions) {
		finding->total_ns += counted_ns(portion);
		if (!portion->uncounted) {
			finding->count += portion->count;
			finding->max_ns = MAX(finding->max_ns, portion->max_ns);
		}
		finding->estimated |=
			portion->estimated_ns || portion->cause->class == CLASS_ON_CPU;
		finding->open |= portion->open;
		finding->ongoing |= portion->ongoing;
		if (portion->thread->info->loop == LOOP_OWN) {
			finding->stalled_ns += portion->stalled_ns;
			finding->stalls += portion->stalls;
		}
		add_variant(finding->variants, portion);
	}
	share_out(finding, analysis);
	g_ptr_array_sort(finding->portions, heaviest_portion_first);
	g_array_sort(finding->variants, heaviest_variant_first);
	finding->cause = finding->portions->len == 1
				 ? ((struct portion *)finding->portions->pdata[0])->cause
				 : typical_cause(finding);
	finding->p50_ns = percentile(finding, 0.5);
	finding->p99_ns = percentile(finding, 0.99);
	finding->rank_ns = finding->total_ns;
	if (finding->cause->asynchronous) {
		finding->significant = finding->share >= ASYNCHRONOUS_SHARE;
		return;
	}
	/* One worker in trouble is not averaged away by many that are not. */
	finding->significant =
		finding->share >= SIGNIFICANT_SHARE || finding->stalls ||
		(roams_threads(finding) &&
		 fraction_of((double)finding->total_ns, (double)analysis->window_ns) >=
			 4 * SIGNIFICANT_SHARE) ||
		(finding->worst_share * (double)finding->worst_thread->totals.wall_ns >=
		 4 * SIGNIFICANT_SHARE * (double)analysis->window_ns);
}

/* A goroutine's pipe is named after the child whose findings stand under it. */
static void name_pipe(struct finding *finding)
{
	const struct process_info *own = finding->worst_thread->info->process;
	const struct finding *heaviest = finding->under->pdata[0];
	const struct process_info *child = stage_of(heaviest->worst_thread->info->process, own);
	struct cause cause = *finding->cause;

	if (!child)
		return;
	cause.action = intern(reads_pipe(&cause) ? ACTION_READS_PIPE : ACTION_WRITES_PIPE);
	cause.resource = child->command;
	g_array_index(finding->variants, struct variant, 0).resource = cause.resource;
	finding->cause = cause_intern(&cause);
}

static int heaviest_first(const void *left, const void *right)
{
	const struct finding *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE_DOWN(a->total_ns, b->total_ns);
}

void sum_findings(struct analysis *analysis)
{
	for_each_pointer(struct finding, finding, analysis->owned) {
		summarise(finding, analysis);
		g_ptr_array_add(finding->idle_reason ? analysis->idle
				: finding->parent    ? finding->parent->under
						     : analysis->findings,
				finding);
	}
	g_ptr_array_sort(analysis->idle, heaviest_first);
	for_each_pointer(struct finding, finding, analysis->owned)
		g_ptr_array_sort(finding->under, heaviest_first);
}

void explain_findings(struct analysis *analysis)
{
	for_each_pointer(struct finding, finding, analysis->owned) {
		if (finding->idle_reason)
			continue;
		if (finding->cause->asynchronous && finding->under->len)
			name_pipe(finding);
		finding->advice = finding_advice(finding, analysis);
		finding->detail = finding_detail(finding, analysis);
	}
}
