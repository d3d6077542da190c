/* Gathers portions into findings, and puts a child's under the finding that waits for it. */
#include <string.h>

#include "analysis/steps.h"
#include "profile/rows.h"
#include "profile/terms.h"

/* A child that is waited for through less of its life leads a life of its own. */
#define AWAITED_SHARE 0.5

struct key {
	const void *group, *site, *file, *process, *idle_reason, *parent, *service;
	size_t class, line;
};

static guint key_hash(const void *key)
{
	const u64 *words = key;
	u64 hash = 0;

	for (size_t i = 0; i < sizeof(struct key) / sizeof(u64); i++)
		hash = hash_mix(hash, words[i]);
	return hash;
}

static gboolean key_equal(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct key));
}

/* A line is one site, whether or not its function was inlined. */
static void set_site(struct key *key, const struct frame *site)
{
	key->site = site->line ? (const void *)site->function : site;
	key->file = site->file;
	key->line = site->line;
}

static struct key key_of(const struct profile *profile, const struct cause *cause,
			 const struct process_info *process, const char *idle_reason,
			 const struct finding *parent)
{
	struct key key = { .idle_reason = idle_reason,
			   .parent = parent,
			   .service = parent ? NULL : service_name(profile, process),
			   .class = cause->class + CLASS_COUNT * cause->asynchronous };

	if (class_state(cause->class) == STATE_RUNQUEUE && !cause->asynchronous) {
		key.process = parent ? NULL : process;
	} else {
		key.group = cause->group;
		/* A peer is one finding, wherever it is called from. */
		if (cause->site && !is_upstream(cause))
			set_site(&key, cause->site);
	}
	return key;
}

bool is_saturated(const struct thread_summary *thread)
{
	return fraction_of((double)thread->totals.state_ns[STATE_ON_CPU],
			   (double)thread->totals.wall_ns) > SATURATED_SHARE;
}

/*
 * A pool or Go's scheduler spreads the computing, so that no one thread shows it. Where the threads
 * also queue much for a CPU, that is the finding.
 */
static void find_busy_pools(const struct analysis *analysis)
{
	g_autoptr(GHashTable) pools = g_hash_table_new_full(NULL, NULL, NULL, g_free);

	for_each_pointer(struct thread_summary, thread, analysis->threads) {
		void *name = (void *)thread->info->process->name;

		if (!g_hash_table_contains(pools, name))
			g_hash_table_insert(pools, name, g_new0(struct totals, 1));
		if (!is_saturated(thread))
			totals_add(g_hash_table_lookup(pools, name), &thread->totals);
	}
	for_each_pointer(struct thread_summary, thread, analysis->threads) {
		const struct totals *pool = g_hash_table_lookup(pools, thread->info->process->name);
		double on_cpu_ns = (double)pool->state_ns[STATE_ON_CPU];

		thread->in_busy_pool =
			fraction_of(on_cpu_ns, (double)analysis->window_ns) > SATURATED_SHARE &&
			3 * (double)pool->state_ns[STATE_RUNQUEUE] < on_cpu_ns;
	}
}

bool computing_counts(const struct thread_summary *thread)
{
	return thread->nested || thread->in_busy_pool || is_saturated(thread);
}

static bool is_reportable(const struct portion *portion)
{
	if (portion->cause->class != CLASS_ON_CPU)
		return portion->total_ns || portion->stalls;
	return portion->stalled_ns || portion->stalls || computing_counts(portion->thread);
}

static void place(struct analysis *analysis, GHashTable *findings, struct portion *portion,
		  struct finding *parent)
{
	struct key key = key_of(analysis->profile, portion->cause, portion->thread->info->process,
				portion->idle_reason, parent);
	struct finding *finding = g_hash_table_lookup(findings, &key);

	if (!finding) {
		finding = g_new0(struct finding, 1);
		finding->idle_reason = portion->idle_reason;
		finding->parent = parent;
		finding->portions = g_ptr_array_new();
		finding->variants = g_array_new(FALSE, FALSE, sizeof(struct variant));
		finding->histogram = g_array_new(FALSE, FALSE, sizeof(struct histogram_bar));
		finding->under = g_ptr_array_new();
		g_hash_table_insert(findings, g_memdup2(&key, sizeof(key)), finding);
		g_ptr_array_add(analysis->owned, finding);
		key.parent = parent ? GSIZE_TO_POINTER(parent->identity) : NULL;
		finding->identity = hash_mix(key_hash(&key), (uintptr_t)key.site);
	}
	g_ptr_array_add(finding->portions, portion);
	portion->finding = finding;
}

/* Children of one name and parent. They are judged together, as not every wait is sampled. */
struct brood {
	double awaited_ns, life_ns;
	const struct process_info *most_awaited;
};

static struct brood *brood_of(GHashTable *broods, const struct process_info *process)
{
	struct key key = { .group = process->name, .process = process->parent };
	struct brood *brood = g_hash_table_lookup(broods, &key);

	if (!brood)
		g_hash_table_insert(broods, g_memdup2(&key, sizeof(key)),
				    brood = g_new0(struct brood, 1));
	return brood;
}

static void sum_broods(const struct workings *workings, GHashTable *broods)
{
	const struct analysis *analysis = workings->analysis;
	const struct profile *profile = analysis->profile;

	for_each_pointer(struct process_info, process, profile->processes) {
		const GPtrArray *threads = workings->processes[process->index];
		struct brood *brood;
		u64 life_ns = 0;

		if (!threads || !process->parent)
			continue;
		for_each_pointer(struct thread_summary, thread, threads)
			life_ns = MAX(life_ns, (u64)thread->totals.wall_ns);
		/* What was awaited is known only for the whole window. */
		if (life_ns > analysis->window_ns / 100 * 99)
			life_ns = profile_slice_start(profile, profile->slices->len);
		brood = brood_of(broods, process);
		brood->life_ns += (double)life_ns;
		brood->awaited_ns += (double)process->awaited_ns;
		if (process->awaited_by &&
		    (!brood->most_awaited || process->awaited_ns > brood->most_awaited->awaited_ns))
			brood->most_awaited = process;
	}
}

static struct finding *awaiting_finding(const struct profile *profile, GHashTable *findings,
					GHashTable *broods, const struct process_info *process)
{
	const struct brood *brood = brood_of(broods, process);
	const struct cause *cause;
	struct key key;

	if (!brood->most_awaited || brood->awaited_ns < AWAITED_SHARE * brood->life_ns)
		return NULL;
	cause = process->awaited_by ?: brood->most_awaited->awaited_by;
	key = key_of(profile, cause, process->parent, NULL, NULL);
	return g_hash_table_lookup(findings, &key);
}

/* A goroutine's pipe has no known other end, and most likely leads to its process's child. */
static struct finding *piping_finding(const struct workings *workings,
				      const struct process_info *parent)
{
	const GPtrArray *threads = workings->processes[parent->index];
	double least_ns = ASYNCHRONOUS_SHARE * (double)workings->analysis->window_ns;

	if (!threads || !runtime_is_go(parent->runtime))
		return NULL;
	for_each_pointer(struct thread_summary, thread, threads)
		for_each_pointer(struct portion, portion, thread->portions)
			if (portion->cause->asynchronous && portion->cause->class == CLASS_PIPE &&
			    !portion->idle_reason && (double)portion->total_ns >= least_ns)
				return portion->finding;
	return NULL;
}

static void fill_histograms(const struct workings *workings)
{
	const struct analysis *analysis = workings->analysis;
	guint row = 0;

	for_each_row(struct tally, tally, analysis->profile->tallies, analysis->selection.from,
		     analysis->selection.to) {
		const struct portion *portion = workings->row_portions->pdata[row++];

		if (portion && portion->finding && !portion->uncounted && tally->bucket &&
		    tally_counts(analysis, tally))
			histogram_add(portion->finding->histogram, tally->bucket, tally->count);
	}
}

void group_findings(struct workings *workings)
{
	struct analysis *analysis = workings->analysis;
	const GPtrArray *processes = analysis->profile->processes;
	g_autoptr(GHashTable) findings = g_hash_table_new_full(key_hash, key_equal, g_free, NULL);
	g_autoptr(GHashTable) broods = g_hash_table_new_full(key_hash, key_equal, g_free, g_free);
	g_autofree struct finding **above = g_new0(struct finding *, processes->len);

	find_busy_pools(analysis);
	sum_broods(workings, broods);
	for_each_pointer(struct process_info, process, processes) {
		const GPtrArray *threads = workings->processes[process->index];
		struct finding *parent = NULL;

		if (!threads)
			continue;
		if (process->parent)
			parent = above[process->parent->index]
					 ?: awaiting_finding(analysis->profile, findings, broods,
							     process) ?: piping_finding(workings, process->parent);
		above[process->index] = parent;
		for_each_pointer(struct thread_summary, thread, threads) {
			thread->nested = parent;
			analysis->leading_threads += !parent;
			for_each_pointer(struct portion, portion, thread->portions)
				if (is_reportable(portion))
					place(analysis, findings, portion,
					      portion->idle_reason ? NULL : parent);
		}
	}
	fill_histograms(workings);
}
