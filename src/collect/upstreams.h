/* Waits that hold no thread. Private to src/collect. */
#pragma once

#include "classify/asynchronous.h"
#include "collect/track.h"

/* Where goroutines were seen to wait for a peer. */
struct site {
	const struct stack *stack;
	double weight;
};

/* What is known of one process's dealings with one peer. */
struct route {
	u64 longest_reply_ns;
	bool in_background; /* a request was outstanding, and no client was waiting */
	u32 faded_in;	    /* the slice of the latest site */
	GArray *sites;	    /* NULL while there is none */
};

/* `group` is the peer's; NULL for the calls whose peer could not be told. */
struct route *route_of(struct collector *collector, const struct process *process,
		       const char *group);

/* A thread has waited for this peer itself, which is then not to be shown a second time. */
void note_blocking(struct collector *collector, const struct track *track, const char *group,
		   u64 ns);

void collect_upstreams(void *context, const GArray *upstreams);
void collect_goroutines(void *context, const struct goroutine_sample *sample);
