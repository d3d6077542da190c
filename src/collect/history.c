#include "collect/history.h"

#define MOST_LINKS 3

/* Less of a wait than this explains nothing. */
#define LEAST_SHARE 0.2

void history_add(GArray *history, const struct episode *episode, guint keep)
{
	if (history->len >= 2 * keep)
		g_array_remove_range(history, 0, history->len - keep);
	g_array_append_val(history, *episode);
}

static u64 weight_between(const struct episode *episode, u64 from, u64 to)
{
	u64 start = MAX(episode->start, from), end = MIN(episode->end, to);

	if (start > end)
		return 0;
	if (episode->start == episode->end)
		return episode->weight_ns;
	return (u64)((double)episode->weight_ns * (double)(end - start) /
		     (double)(episode->end - episode->start));
}

static void blame_add(GArray *blames, const struct blame *more)
{
	for_each_item(struct blame, blame, blames) {
		if (blame->cause == more->cause) {
			blame->ns += more->ns;
			return;
		}
	}
	g_array_append_val(blames, *more);
}

static int greatest_first(const void *a, const void *b)
{
	return COMPARE_DOWN(((const struct blame *)a)->ns, ((const struct blame *)b)->ns);
}

GArray *history_blame(const GArray *history, u64 from, u64 to)
{
	GArray *blames = g_array_new(FALSE, FALSE, sizeof(struct blame));

	for_each_item(struct episode, episode, history) {
		struct blame blame = { episode->cause, weight_between(episode, from, to) };

		if (blame.ns)
			blame_add(blames, &blame);
	}
	g_array_sort(blames, greatest_first);
	return blames;
}

/* With only the site for a stack and a short chain, so that causes do not multiply. */
static const struct cause *summary_of(const struct cause *cause, int links)
{
	struct cause summary;

	if (!cause || !links)
		return NULL;
	summary = *cause;
	summary.stack = stack_intern(&cause->site, !!cause->site);
	summary.in_turn = false;
	summary.meanwhile = summary_of(cause->meanwhile, links - 1);
	return cause_intern(&summary);
}

const struct cause *history_meanwhile(const GArray *history, const struct cause *waiting, u64 from,
				      u64 to)
{
	g_autoptr(GArray) blames = history_blame(history, from, to);
	g_autoptr(GArray) sites = g_array_new(FALSE, FALSE, sizeof(struct blame));
	double span;

	if (!blames->len)
		return NULL;
	span = (double)to - (double)MAX(from, g_array_index(history, struct episode, 0).start);
	for_each_item(struct blame, blame, blames) {
		/* In a queue for one lock, each holder has mostly stood in that queue itself. */
		if (waiting->class == CLASS_LOCK && blame->cause->group == waiting->group)
			span -= (double)blame->ns;
		else
			blame_add(sites, &(struct blame){ summary_of(blame->cause, MOST_LINKS),
							  blame->ns });
	}
	g_array_sort(sites, greatest_first);
	if (!sites->len || (double)g_array_index(sites, struct blame, 0).ns < LEAST_SHARE * span)
		return NULL;
	return g_array_index(sites, struct blame, 0).cause;
}
