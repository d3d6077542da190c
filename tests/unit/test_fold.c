/* Folding changes no total, on either side of a fence. */
#include "analysis/analysis.h"
#include "tests/unit/made_up_profile.h"

static void assert_same_since(const struct profile *whole, const struct profile *folded, u32 from)
{
	struct selection selection = { .from = from, .to = whole->slices->len };
	struct analysis *a = analysis_new(whole, &selection), *b = analysis_new(folded, &selection);

	g_assert_cmpmem(&a->totals, sizeof(a->totals), &b->totals, sizeof(b->totals));
	g_assert_cmpuint(a->loops.stall_count, ==, b->loops.stall_count);
	g_assert_cmpuint(a->portions->len, ==, b->portions->len);
	for (int i = 0; i < CLASS_COUNT; i++)
		g_assert_cmpfloat_with_epsilon(a->class_ns[i], b->class_ns[i], NS_PER_US);
	analysis_free(a);
	analysis_free(b);
}

static void test_fence(void)
{
	struct made_up whole = made_up_new(5, 40, 30), folding = made_up_new(5, 40, 30);

	for (u32 slice = 0; slice < 30; slice++) {
		if (slice == 7 || slice == 18)
			folding.profile->fence = slice;
		made_up_second(&whole);
		made_up_second(&folding);
		profile_fold(folding.profile, 2);
		assert_same_since(whole.profile, folding.profile, 0);
		assert_same_since(whole.profile, folding.profile, folding.profile->fence);
	}
	g_assert_cmpuint(folding.profile->usages->len, ==, 4 * folding.profile->threads->len);
	made_up_free(&whole);
	made_up_free(&folding);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/fold/fence", test_fence);
	return g_test_run();
}
