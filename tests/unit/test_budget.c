/* Sampling of waits: unbiased, never missing a long one, and holding its rate. */
#include "tests/unit/seeded.h"

#include <math.h>

#define RATE 500
#define START (100 * NS_PER_S)
#define MOST_THREADS 1000

struct sampler {
	struct settings settings;
	struct budget budgets[2];
	struct strata strata[2];
	u64 now, taken, looks;
	u64 call, place, frames; /* of the next wait */
};

static struct sampler *sampler_new(u32 rate)
{
	struct sampler *sampler = g_new0(struct sampler, 1);

	budget_configure(&sampler->settings, rate);
	sampler->now = START;
	return sampler;
}

/* A wait of `thread` ends `after` the last of any. Returns its weight. */
static u64 offer(struct sampler *sampler, u64 thread, u64 after, u64 length)
{
	const struct settings *settings = &sampler->settings;
	u64 now = sampler->now += after, price = budget_price(settings, sampler->frames);
	bool is_long = length >= LONG_WAIT_NS;
	struct budget *payer = &sampler->budgets[is_long];
	u64 threshold = budget_threshold(payer, settings, now), weight = length;

	if (length < threshold) {
		weight = strata_nominate(&sampler->strata[is_long], thread, sampler->call, length,
					 threshold);
		sampler->looks += !!weight;
		if (weight)
			weight = strata_elect(&sampler->strata[is_long], thread,
					      sampler->call + sampler->place, length, weight,
					      threshold);
	}
	if (weight) {
		budget_pay_shared(payer, &sampler->budgets[!is_long], settings, now, price);
		sampler->taken++;
	}
	return weight;
}

static void test_all_taken_under_budget(void)
{
	g_autofree struct sampler *sampler = sampler_new(RATE);

	for (int i = 0; i < 20000; i++) {
		u64 length = random_length(30);
		bool in_burst = i < 2 * RATE;

		g_assert_cmpuint(offer(sampler, 0, in_burst ? 0 : NS_PER_S / RATE, length), ==,
				 length);
	}
}

/*
 * Sites take turns in a fixed order, which a sampler with a fixed stride would fall in step with.
 * Over many runs, each site's error must lie within four standard errors of none.
 */
static void test_unbiased(const void *thread_count)
{
	static const u64 lengths[] = { 4096, 4096, 8192, 49152, 196608, 3932160 };
	static const u32 repeats[] = { 64, 64, 16, 4, 2, 1 };
	const int runs = 40, cycles = 600;
	double sum[G_N_ELEMENTS(lengths)] = { 0 }, squares[G_N_ELEMENTS(lengths)] = { 0 };

	for (int run = 0; run < runs; run++) {
		g_autofree struct sampler *sampler = sampler_new(RATE);
		double weights[G_N_ELEMENTS(lengths)] = { 0 };
		u64 threads = GPOINTER_TO_SIZE(thread_count);

		for (int cycle = 0; cycle < cycles; cycle++)
			for (size_t site = 0; site < G_N_ELEMENTS(lengths); site++)
				for (u32 i = 0; i < repeats[site]; i++)
					weights[site] += (double)offer(
						sampler, cycle % threads,
						lengths[site] / MIN(threads, 4), lengths[site]);
		g_assert_cmpuint(sampler->taken, <, cycles * 10);
		for (size_t site = 0; site < G_N_ELEMENTS(lengths); site++) {
			double error =
				weights[site] / (double)(lengths[site] * repeats[site] * cycles) -
				1;

			sum[site] += error;
			squares[site] += error * error;
		}
	}
	for (size_t site = 0; site < G_N_ELEMENTS(lengths); site++) {
		double mean = sum[site] / runs;

		g_test_message("%" G_GUINT64_FORMAT " ns: %+.2f%%", lengths[site], 100 * mean);
		g_assert_cmpfloat(mean * mean, <=,
				  16 * (squares[site] / runs - mean * mean) / runs);
		g_assert_cmpfloat_with_epsilon(mean, 0, 0.06);
	}
}

/* Left to chance, the rarest of these would be out by 6% in a typical run. */
static void test_sites_nearly_exact(void)
{
	static const struct site {
		u64 call, length, in_thousand;
	} sites[] = { { 0x1000, 40000, 700 },
		      { 0x1000, 300000, 60 },
		      { 0x2040, 40000, 170 },
		      { 0x3080, 40000, 70 } };

	for (int run = 0; run < 20; run++) {
		g_autofree struct sampler *sampler = sampler_new(RATE);
		double truth[G_N_ELEMENTS(sites)] = { 0 }, weights[G_N_ELEMENTS(sites)] = { 0 };

		while (sampler->now < START + 10 * NS_PER_S) {
			u64 draw = random_below(1000), i = 0;

			while (draw >= sites[i].in_thousand)
				draw -= sites[i++].in_thousand;
			sampler->call = sites[i].call;
			truth[i] += (double)sites[i].length;
			weights[i] += (double)offer(sampler, 0, sites[i].length, sites[i].length);
		}
		for (size_t i = 0; i < G_N_ELEMENTS(sites); i++)
			g_assert_cmpfloat_with_epsilon(weights[i] / truth[i], 1, 0.025);
	}
}

/* Only a look at memory tells these apart, and there are too many to look at each. */
static void test_alike_sites(void)
{
	const int runs = 20, sites = 16;
	double squares = 0;

	for (int run = 0; run < runs; run++) {
		g_autofree struct sampler *sampler = sampler_new(RATE);
		g_autofree double *errors = g_new0(double, sites);
		const u64 length = 20 * NS_PER_US;

		while (sampler->now < START + 10 * NS_PER_S) {
			sampler->place = random_below(sites);
			errors[sampler->place] +=
				(double)offer(sampler, 0, length, length) - (double)length;
		}
		for (int site = 0; site < sites; site++)
			squares += pow(errors[site] * sites / (10.0 * NS_PER_S), 2);
		g_assert_cmpuint(sampler->looks, <, (CANDIDATES_A_STACK + 1) * sampler->taken);
	}
	/* One round alone leaves 5.5%. */
	g_assert_cmpfloat(sqrt(squares / runs / sites), <, 0.025);
}

/* Each of these stacks moves the threshold a quarter of the way to its double. */
static void test_sites_under_deep_stacks(void)
{
	const int runs = 20, sites = 12, threads = 4, waits = 40000;
	double squares = 0;

	for (int run = 0; run < runs; run++) {
		g_autofree struct sampler *sampler = sampler_new(RATE);
		g_autofree double *errors = g_new0(double, sites);

		sampler->frames = 53;
		for (int i = 0; i < waits; i++) {
			sampler->place = i / threads % sites;
			errors[sampler->place] += (double)offer(sampler, i % threads,
								NS_PER_MS / threads, NS_PER_MS) -
						  NS_PER_MS;
		}
		for (int site = 0; site < sites; site++)
			squares += pow(errors[site] * sites / waits / NS_PER_MS, 2);
	}
	g_test_message("out by %.1f%%", 100 * sqrt(squares / runs / sites));
	g_assert_cmpfloat(sqrt(squares / runs / sites), <, 0.035);
}

/* Each second a herd of threads wakes, while one thread makes short waits at several sites. */
static void test_short_waits_beside_a_herd(void)
{
	const int runs = 10, sites = 8;
	double squares = 0;

	for (int run = 0; run < runs; run++) {
		g_autofree struct sampler *sampler = sampler_new(RATE);
		g_autofree double *errors = g_new0(double, sites);
		const u64 length = 100 * NS_PER_US;

		for (int i = 0; i < 100000; i++) {
			for (int thread = 1; thread <= 2000 && i % 10000 == 0; thread++)
				offer(sampler, thread % 50, 0, NS_PER_S);
			sampler->place = random_below(sites);
			errors[sampler->place] +=
				(double)offer(sampler, 0, length, length) - (double)length;
			sampler->place = 0;
		}
		for (int site = 0; site < sites; site++)
			squares += pow(errors[site] * sites / (10.0 * NS_PER_S), 2);
	}
	g_test_message("out by %.1f%%", 100 * sqrt(squares / runs / sites));
	g_assert_cmpfloat(sqrt(squares / runs / sites), <, 0.03);
}

static void test_stride_follows_a_falling_threshold(void)
{
	struct stride stride = { 0 };
	u64 sum = 0;

	stride_weigh(&stride, NS_PER_US, 60 * NS_PER_S);
	for (int i = 0; i < 100000; i++)
		sum += stride_weigh(&stride, NS_PER_US, NS_PER_MS);
	g_assert_cmpfloat_with_epsilon((double)sum, 100.0 * NS_PER_MS, 1.5 * NS_PER_MS);
}

/* However many short waits there are, and however high they drive the threshold. */
static void test_long_waits_never_missed(void)
{
	g_autofree struct sampler *sampler = sampler_new(RATE);
	int above_threshold = 0, below = 0;

	for (int i = 0; i < 2000; i++) {
		u64 length = LONG_WAIT_NS + random_length(30);
		bool is_above;

		for (int j = 0; j < 500; j++)
			offer(sampler, random_below(MOST_THREADS), 10 * NS_PER_US,
			      1 + random_below(LONG_WAIT_NS - 1));
		is_above = length >=
			   budget_threshold(sampler->budgets, &sampler->settings, sampler->now);
		*(is_above ? &above_threshold : &below) += 1;
		g_assert_cmpuint(offer(sampler, 0, 0, length), ==, length);
	}
	g_assert_cmpint(above_threshold, >, 0);
	g_assert_cmpint(below, >, 1000);
}

static void test_rate_held(void)
{
	for (int round = 0; round < 30; round++) {
		u32 rate = 50 << random_below(6), bits = 12 + random_below(16);
		g_autofree struct sampler *sampler = sampler_new(rate);
		u64 threads = 1 + random_below(MOST_THREADS), gap = NS_PER_S / rate / 10;
		u64 early;

		while (sampler->now < START + 5 * NS_PER_S)
			offer(sampler, random_below(threads), gap, random_length(bits));
		/* A burst, half of another, and the debts that raise two thresholds. */
		g_assert_cmpuint(sampler->taken, <=, (5 + 3) * rate + (MOST_DOUBLINGS + 1) * 64);
		early = sampler->taken;
		while (sampler->now < START + 15 * NS_PER_S)
			offer(sampler, random_below(threads), gap, random_length(bits));
		g_assert_cmpuint(sampler->taken - early, <=, 11 * rate + 4 * 32);
		g_assert_cmpuint(sampler->taken - early, >=, 5 * rate);
	}
}

/* Many threads queueing for one lock make long waits, which have a budget of their own. */
static void test_deep_stacks_are_fewer(void)
{
	for (u64 length = NS_PER_MS; length < NS_PER_S; length *= 4) {
		g_autofree struct sampler *sampler = sampler_new(RATE);
		u64 early = 0;

		sampler->frames = 4UL * FRAMES_A_STACK;
		while (sampler->now < START + 15 * NS_PER_S) {
			offer(sampler, random_below(16), 300 * NS_PER_US, length);
			early = sampler->now < START + 5 * NS_PER_S ? sampler->taken : early;
		}
		g_assert_cmpfloat_with_epsilon((double)(sampler->taken - early) / 10, RATE / 5.0,
					       10);
	}
}

static void test_recovers_after_a_storm(void)
{
	g_autofree struct sampler *sampler = sampler_new(RATE);

	for (int i = 0; i < 100000; i++)
		offer(sampler, i % MOST_THREADS, 1, 100 * NS_PER_S);
	g_assert_cmpuint(offer(sampler, 0, 2 * NS_PER_S, 1), ==, 1);
}

int main(int argc, char **argv)
{
	seeded_test_init(argc, argv);
	g_test_add_func("/budget/all-taken-under-budget", test_all_taken_under_budget);
	g_test_add_data_func("/budget/unbiased/one-thread", GSIZE_TO_POINTER(1), test_unbiased);
	g_test_add_data_func("/budget/unbiased/many-threads", GSIZE_TO_POINTER(600), test_unbiased);
	g_test_add_func("/budget/sites-nearly-exact", test_sites_nearly_exact);
	g_test_add_func("/budget/alike-sites", test_alike_sites);
	g_test_add_func("/budget/sites-under-deep-stacks", test_sites_under_deep_stacks);
	g_test_add_func("/budget/beside-a-herd", test_short_waits_beside_a_herd);
	g_test_add_func("/budget/falling-threshold", test_stride_follows_a_falling_threshold);
	g_test_add_func("/budget/long-waits-never-missed", test_long_waits_never_missed);
	g_test_add_func("/budget/rate-held", test_rate_held);
	g_test_add_func("/budget/deep-stacks-are-fewer", test_deep_stacks_are_fewer);
	g_test_add_func("/budget/recovers-after-a-storm", test_recovers_after_a_storm);
	return g_test_run();
}
