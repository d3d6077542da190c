/* Randomness for property tests: the same in every run, unless `--seed` names another. */
#pragma once

#include "bpf/budget.h"
#include "bpf/strides.h"
#include "common/base.h"

__u64 budget_random(void)
{
	return (u64)(u32)g_test_rand_int() << 32 | (u32)g_test_rand_int();
}

/* From 0 to just under `limit`. */
static inline u64 random_below(u64 limit)
{
	return budget_random() % limit;
}

static inline bool one_in(u64 count)
{
	return !random_below(count);
}

/* From 1 to 2^bits, as often in each doubling as in any other. */
static inline u64 random_length(u32 bits)
{
	return 1 + random_below(UINT64_C(2) << random_below(bits));
}

/* In place of g_test_init(). Of two seeds on a command line, GLib takes the later. */
static inline void seeded_test_init(int argc, char **argv)
{
	static char *words[64] = { NULL, "--seed=R02S0123456789abcdef0123456789abcdef" };
	char **all = words;
	int count = MIN(argc + 1, (int)G_N_ELEMENTS(words) - 1);

	words[0] = argv[0];
	for (int i = 2; i < count; i++)
		words[i] = argv[i - 1];
	g_test_init(&count, &all, NULL);
}
