/* The collector and the analysis, fed by simulated threads whose true times are known. */
#include "tests/unit/seeded.h"

#include <sys/syscall.h>

#include "analysis/analysis.h"
#include "collect/collector.h"
#include "common/text.h"

#define ROUNDS 5
#define THREADS 6
#define SITES 4
#define START (100 * NS_PER_S)
#define SLICE_NS (50 * NS_PER_MS)
#define SLICES 20
#define END (START + SLICES * SLICE_NS)

struct actor {
	struct thread thread;
	struct account account;
	struct stride stride;
	u64 woken_at, next_at; /* of the phase in progress */
	u32 claimed, site, length_bits;
};

struct world {
	u32 stack_rate;
	u32 lose_one_in; /* of the records of waits; 0 for none */
	struct settings settings;
	struct budget budget;
	struct quality quality;
	struct collector collector;
	struct process process;
	struct actor actors[THREADS];
	u64 blocked_ns[SITES], sleeps[SITES]; /* the truth */
};

static const struct frame *site_frame(u32 site)
{
	return frame_intern(&(struct frame){ .function = text_interned("site_%u", site),
					     .kind = FRAME_NATIVE });
}

static void send_wait(struct world *world, struct actor *actor, enum record_kind kind,
		      const struct absence *absence, u32 sequence, u64 weight_ns)
{
	const struct frame *site = site_frame(actor->site);
	struct wait_record record = {
		.header.kind = kind,
		.start = absence->start,
		.blocked_ns = absence->blocked_ns,
		.runqueue_ns = absence->runqueue_ns,
		.weight_ns = weight_ns,
		.flags = actor->woken_at == absence->start ? WAIT_PREEMPTED : 0,
		.sequence = sequence,
		.syscall = SYS_nanosleep,
	};

	world->collector.sink.wait(&world->collector, &(struct wait){ &actor->thread, &record,
								      stack_intern(&site, 1) });
}

static void leave(struct world *world, struct actor *actor, u64 now)
{
	bool sleeps = !one_in(4);

	account_leave(&actor->account, now, END, 0, sleeps ? PHASE_BLOCKED : PHASE_RUNNABLE);
	actor->site = random_below(SITES);
	actor->woken_at = now + (sleeps ? random_length(actor->length_bits) : 0);
	actor->next_at = actor->woken_at + random_length(actor->length_bits - 2);
	world->blocked_ns[actor->site] += MIN(actor->woken_at, END) - now;
	world->sleeps[actor->site] += sleeps;
}

static void resume(struct world *world, struct actor *actor, u64 now)
{
	u32 sequence = actor->account.sequence;
	struct absence absence =
		account_resume(&actor->account, now, END, now - actor->woken_at, false);
	u64 weight_ns = absence.blocked_ns + absence.runqueue_ns;

	actor->next_at = now + random_length(18);
	if (actor->claimed != sequence)
		weight_ns = stride_weigh(&actor->stride, weight_ns,
					 budget_threshold(&world->budget, &world->settings, now));
	if (!weight_ns)
		return;
	world->quality.threshold_ns = MAX(world->quality.threshold_ns,
					  budget_threshold(&world->budget, &world->settings, now));
	budget_pay(&world->budget, &world->settings, now, world->settings.stack_cost_ns);
	if (world->lose_one_in && one_in(world->lose_one_in))
		actor->account.totals.lost_ns += weight_ns;
	else
		send_wait(world, actor, RECORD_WAIT, &absence, sequence, weight_ns);
}

static void run_until(struct world *world, u64 time)
{
	for (;;) {
		struct actor *first = world->actors;

		for (int i = 1; i < THREADS; i++)
			if (world->actors[i].next_at < first->next_at)
				first = &world->actors[i];
		if (first->next_at >= time)
			return;
		(first->account.phase == PHASE_ON_CPU ? leave : resume)(world, first,
									first->next_at);
	}
}

/* As in a real capture, only the last reading is sure to describe an open wait. */
static void take_reading(struct world *world, struct actor *actor, u64 now)
{
	struct account account = actor->account;
	struct absence absence =
		account_close(&account, now, END, time_between(actor->woken_at, now), false);
	struct thread_record reading = {
		.header = { .time = now, .kind = RECORD_READING },
		.sequence = account.sequence,
		.began = START,
		.queued_ns = absence.runqueue_ns,
		.totals = account.totals,
	};

	world->collector.sink.totals(&world->collector, &actor->thread, &reading);
	if (account.phase == PHASE_ON_CPU || actor->claimed == account.sequence ||
	    (now < END && one_in(3)))
		return;
	actor->claimed = account.sequence;
	send_wait(world, actor, RECORD_OPEN_WAIT, &absence, account.sequence, 0);
}

/* The caller frees the profile. */
static struct profile *simulate(struct world *world)
{
	struct profile *profile = profile_new();

	budget_configure(&world->settings, world->stack_rate);
	collector_init(&world->collector, profile);
	world->collector.started_at = START;
	world->process = (struct process){ .pid = 1, .name = "app", .command = "app" };
	world->collector.sink.process(&world->collector, &world->process, NULL);
	for (int i = 0; i < THREADS; i++)
		world->actors[i] = (struct actor){
			.thread = { .id = i + 1, .tid = i + 1, .process = &world->process },
			.account.since = START,
			.next_at = START + random_length(18),
			.length_bits = 19 + 2 * i,
		};
	for (u64 now = START + SLICE_NS; now <= END; now += SLICE_NS) {
		run_until(world, now);
		for (int i = 0; i < THREADS; i++)
			take_reading(world, &world->actors[i], now);
		profile_seal(profile, now - START, &world->quality);
	}
	profile->complete = true;
	for (int i = 0; i < THREADS; i++)
		world->collector.sink.forget(&world->collector, &world->actors[i].thread);
	g_hash_table_unref(world->collector.seen_sites);
	g_hash_table_unref(world->collector.loops);
	return profile;
}

static struct analysis *analyse_whole(const struct profile *profile)
{
	struct selection whole = selection_whole(profile);

	return analysis_new(profile, &whole);
}

static struct portion sleeps_at(const struct analysis *analysis, u32 site)
{
	struct portion sum = { 0 };

	for_each_pointer(struct portion, portion, analysis->portions) {
		if (portion->cause->class != CLASS_SLEEP ||
		    portion->cause->site != site_frame(site))
			continue;
		sum.total_ns += portion->total_ns;
		sum.estimated_ns += portion->estimated_ns;
		sum.count += portion->count;
	}
	return sum;
}

/* Each portion is rounded to a nanosecond. */
static void assert_portions_add_up(const struct analysis *analysis)
{
	double sums[STATE_COUNT] = { 0 };

	g_assert_cmpint(analysis->totals.wall_ns, ==, THREADS * analysis->window_ns);
	for_each_pointer(struct portion, portion, analysis->portions)
		sums[class_state(portion->cause->class)] += (double)portion->total_ns;
	for (int state = 0; state < STATE_COUNT; state++)
		g_assert_cmpfloat_with_epsilon(sums[state],
					       (double)analysis->totals.state_ns[state],
					       analysis->portions->len);
}

/* Many waits span several slices, and some are open at the end. */
static void test_each_wait_counts_once(void)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct world world = { .stack_rate = 1000000 };
		struct profile *profile = simulate(&world);
		struct analysis *analysis = analyse_whole(profile);

		for (u32 site = 0; site < SITES; site++) {
			struct portion sleeps = sleeps_at(analysis, site);

			g_assert_cmpfloat(sleeps.count, ==, world.sleeps[site]);
			g_assert_cmpuint(sleeps.total_ns, ==, world.blocked_ns[site]);
			g_assert_cmpuint(sleeps.estimated_ns, ==, 0);
		}
		g_assert_false(analysis->estimated);
		analysis_free(analysis);
		profile_free(profile);
	}
}

static void test_any_stretch_adds_up(void)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct world world = { .stack_rate = 20 << random_below(8),
				       .lose_one_in = random_below(5) };
		struct profile *profile = simulate(&world);

		for (int i = 0; i < 10; i++) {
			u32 from = i ? random_below(SLICES) : 0;
			u32 to = i ? from + 1 + random_below(SLICES - from) : SLICES;
			struct analysis *analysis =
				analysis_new(profile, &(struct selection){ from, to });

			assert_portions_add_up(analysis);
			analysis_free(analysis);
		}
		profile_free(profile);
	}
}

static void test_sampled_sites_are_near_the_truth(void)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct world world = { .stack_rate = 2000 };
		struct profile *profile = simulate(&world);
		struct analysis *analysis = analyse_whole(profile);

		g_assert_true(analysis->estimated);
		for (u32 site = 0; site < SITES; site++)
			g_assert_cmpfloat_with_epsilon((double)sleeps_at(analysis, site).total_ns /
							       (double)world.blocked_ns[site],
						       1, 0.1);
		analysis_free(analysis);
		profile_free(profile);
	}
}

static const struct finding *finding_like(const struct analysis *analysis,
					  const struct finding *like)
{
	for_each_pointer(struct finding, finding, analysis->owned)
		if (finding->identity == like->identity &&
		    !finding->idle_reason == !like->idle_reason)
			return finding;
	g_assert_not_reached();
}

static void assert_same_figures(const struct analysis *before, const struct analysis *after)
{
	g_assert_cmpmem(&before->totals, sizeof(before->totals), &after->totals,
			sizeof(after->totals));
	g_assert_cmpstr(before->verdict_text, ==, after->verdict_text);
	g_assert_cmpuint(before->owned->len, ==, after->owned->len);
	g_assert_cmpuint(before->owned->len, >=, SITES);
	for_each_pointer(struct finding, a, before->owned) {
		const struct finding *b = finding_like(after, a);

		g_assert_cmpuint(a->total_ns, ==, b->total_ns);
		g_assert_cmpfloat_with_epsilon(a->count, b->count, 1e-6);
		g_assert_cmpuint(a->p50_ns, ==, b->p50_ns);
		g_assert_cmpuint(a->p99_ns, ==, b->p99_ns);
		g_assert_cmpuint(a->max_ns, ==, b->max_ns);
		g_assert_true(a->open == b->open && a->estimated == b->estimated);
	}
}

static void test_folding_changes_no_figure(void)
{
	for (int round = 0; round < 3 * ROUNDS; round++) {
		struct world world = { .stack_rate = 20 << random_below(10),
				       .lose_one_in = one_in(3) ? 10 : 0 };
		struct profile *profile = simulate(&world);
		struct analysis *before = analyse_whole(profile);
		guint rows = profile->tallies->len;

		for (u32 keep = SLICES / 2; keep; keep /= 3) {
			struct analysis *after;

			profile_fold(profile, keep);
			after = analyse_whole(profile);
			assert_same_figures(before, after);
			analysis_free(after);
		}
		g_assert_cmpuint(profile->tallies->len, <, rows);
		analysis_free(before);
		profile_free(profile);
	}
}

int main(int argc, char **argv)
{
	seeded_test_init(argc, argv);
	g_test_add_func("/collect/each-wait-counts-once", test_each_wait_counts_once);
	g_test_add_func("/collect/any-stretch-adds-up", test_any_stretch_adds_up);
	g_test_add_func("/collect/sampled-sites-are-near-the-truth",
			test_sampled_sites_are_near_the_truth);
	g_test_add_func("/collect/folding-changes-no-figure", test_folding_changes_no_figure);
	return g_test_run();
}
