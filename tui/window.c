/* The stretch of time on the screen, as slices of the profile. */
#include "tui/view.h"

/* Slices last only about a second. */
#define TOLERANCE_NS (250 * NS_PER_MS)
#define KEPT_SLICES 64
#define FOLD_EVERY 16
#define LONGEST_PAUSE_SLICES 300

static const u64 lengths[] = { 10 * NS_PER_S, 60 * NS_PER_S, 0, NS_PER_S };

struct selection window_slices(const struct window *window, const struct profile *profile)
{
	u32 earliest = MAX(window->origin, profile->folded), count = profile->slices->len;
	struct selection slices = { .from = window->origin, .to = window->end ?: count };
	u64 end_ns;

	slices.to = MIN(MAX(slices.to, earliest + 1), count);
	if (!window->length_ns)
		return slices;
	end_ns = profile_slice_start(profile, slices.to);
	slices.from = slices.to;
	while (slices.from > earliest &&
	       end_ns - profile_slice_start(profile, slices.from) + TOLERANCE_NS <
		       window->length_ns)
		slices.from--;
	return slices;
}

void window_next_length(struct window *window)
{
	size_t at = 0;

	while (lengths[at] != window->length_ns)
		at++;
	window->length_ns = lengths[(at + 1) % G_N_ELEMENTS(lengths)];
}

void window_step(struct window *window, const struct profile *profile, bool forwards)
{
	u32 count = profile->slices->len, first_end = MAX(window->origin, profile->folded) + 1;
	u32 end = window_slices(window, profile).to, step;

	/* All of the time cannot move. */
	window->length_ns = window->length_ns ?: lengths[0];
	step = MAX(window->length_ns / NS_PER_S / 2, 1);
	if (forwards)
		window->end = end < count ? MIN(end + step, count) : 0;
	else
		window->end = end > first_end ? end - MIN(step, end - first_end) : end;
}

void window_fold(const struct window *window, struct profile *profile)
{
	u32 count = profile->slices->len, paused = window->end ? count - window->end : 0;
	u32 keep = KEPT_SLICES + MIN(paused, LONGEST_PAUSE_SLICES);

	if (count - profile->folded >= keep + FOLD_EVERY)
		profile_fold(profile, keep);
}
