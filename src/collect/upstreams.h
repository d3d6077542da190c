/* Waits that hold no thread. Private to src/collect. */
#pragma once

#include "classify/asynchronous.h"
#include "collect/track.h"

/* What is known of one process's dealings with one peer. */
struct route {
	u64 longest_reply_ns;
	bool in_background; /* a request was outstanding, and no client was waiting */
};

/* `group` is the peer's. */
struct route *route_of(struct collector *collector, const struct process *process,
		       const char *group);

/* A thread has waited for this peer itself, which is then not to be shown a second time. */
void note_blocking(struct collector *collector, const struct track *track, const char *group,
		   u64 ns);

void collect_upstreams(void *context, const GArray *upstreams);
