/* Puts samples of goroutines into the profile, and learns from them where peers are called. */
#include "collect/upstreams.h"

#define MOST_SITES 16

/* Sites go stale by this much with each slice, so that the latest samples weigh most. */
#define FADING 0.25

static void site_add(struct route *route, const struct stack *stack, double weight)
{
	struct site *lightest = NULL;

	route->sites = route->sites ?: g_array_new(FALSE, FALSE, sizeof(struct site));
	for_each_item(struct site, site, route->sites) {
		if (site->stack == stack) {
			site->weight += weight;
			return;
		}
		if (!lightest || site->weight < lightest->weight)
			lightest = site;
	}
	if (route->sites->len < MOST_SITES)
		g_array_append_vals(route->sites, &(struct site){ stack, weight }, 1);
	else if (lightest)
		*lightest = (struct site){ stack, weight };
}

static void fade(struct route *route, u32 slice)
{
	if (route->sites && route->faded_in != slice)
		for_each_item(struct site, site, route->sites)
			site->weight *= FADING;
	route->faded_in = slice;
}

static void note_site(struct collector *collector, const struct goroutine_sample *sample,
		      const struct parked *parked)
{
	struct route *route = route_of(collector, sample->thread->process,
				       parked->peer ? peer_cause(parked->peer).group : NULL);

	/* Its connection was only just made or closed, and the kernel's figure stands without it.
	 */
	if (!parked->peer && sample->scale == 1 && parked->goroutine.connection)
		return;
	fade(route, collector->profile->slices->len);
	site_add(route, parked->goroutine.stack, (double)sample->weight_ns);
}

void collect_goroutines(void *context, const struct goroutine_sample *sample)
{
	struct collector *collector = context;
	struct tally tally = {
		.thread = track_of(collector, sample->thread)->info->index,
		.flags = TALLY_ESTIMATED | (sample->is_first ? TALLY_CLIPPED : 0),
		.total_ns = (u64)((double)sample->weight_ns * sample->scale),
	};

	for_each_item(struct parked, parked, sample->parked) {
		struct cause cause;
		enum goroutine_part part = classify_goroutine(parked, &cause);

		if (part == PART_SITE)
			note_site(collector, sample, parked);
		if (part != PART_WAIT)
			continue;
		tally.cause = collector_cause(collector, sample->thread, &cause);
		tally.count = parked->goroutine.has_moved ? sample->scale : 0;
		profile_add_tally(collector->profile, &tally);
	}
}
