/* What a thread did lately, to explain a stall of its own or the wait of another. */
#pragma once

#include "profile/cause.h"

struct episode {
	u64 start, end; /* the same for a sample */
	u64 weight_ns;
	const struct cause *cause;
};

struct blame {
	const struct cause *cause;
	u64 ns;
};

/* The oldest are dropped when there are twice `keep`. */
void history_add(GArray *history, const struct episode *episode, guint keep);

/* The time under each cause between two moments, as a GArray of struct blame, greatest first. */
GArray *history_blame(const GArray *history, u64 from, u64 to);

/* What the owner of `history` mostly did while another waited under `waiting`; or NULL. */
const struct cause *history_meanwhile(const GArray *history, const struct cause *waiting, u64 from,
				      u64 to);
