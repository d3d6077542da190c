/* What the collector remembers of one thread. Private to src/collect. */
#pragma once

#include "classify/classify.h"
#include "collect/collector.h"

/* A wait that a reading has described, and how much of it the profile has. */
struct open_wait {
	const struct cause *causes[STATE_COUNT]; /* none is on-CPU; the blocked one may be NULL */
	u64 start, given_ns[STATE_COUNT];
	u32 sequence; /* 0 for none */
	u16 flags;
	struct process_info *awaited;
	/* The last pieces, to take back their count if the wait ends in the same slice. */
	struct tally pieces[STATE_COUNT];
};

/* The stall in progress. */
struct open_stall {
	u64 start;
	u64 charged_ns[STATE_COUNT], charged_until[STATE_COUNT];
	u64 counted_ns;
	const struct cause *worst;
	u64 worst_ns;
	bool unfinished; /* it was shown as going on, in `unfinished_slice` */
	u32 unfinished_slice;
};

struct track {
	struct thread_info *info;
	u32 born_in, first_tally; /* the slice, and where its rows there begin */
	GArray *history;	  /* of struct episode, oldest first */
	struct classify_memory memory;
	struct open_wait open;
	struct open_stall stall;
	struct turn turn; /* in progress at the last reading */
	struct totals given;
	u64 lost_ns;
	u32 turns[TURN_LENGTHS];
	u64 affinity[AFFINITY_WORDS];
};

struct track *track_of(struct collector *collector, struct thread *thread);

/* Interns a cause, and keeps the source around its site. */
const struct cause *collector_cause(struct collector *collector, const struct thread *thread,
				    const struct cause *cause);

void collect_wait(void *context, const struct wait *wait);
void collect_sample(void *context, const struct wait *sample);
void collect_stall(void *context, struct thread *thread, const struct turn *turn);

/* These two bring what is in progress up to a reading. */
void continue_wait(struct collector *collector, struct track *track,
		   const struct thread_record *reading);
void continue_stall(struct collector *collector, struct track *track);
