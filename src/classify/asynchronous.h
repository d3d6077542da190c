/* The causes of waits that hold no thread: requests to upstreams, and parked goroutines. */
#pragma once

#include "capture/events.h"
#include "profile/cause.h"

/* A wait for this peer's reply, with an empty stack. Its group is that of a blocking call's. */
struct cause peer_cause(const struct peer *peer);

/* The fact that a process keeps a client waiting. It stands for no time. */
const struct cause *unanswered_cause(void);

/* Why time on a connection is no wait, if it is none. */
enum silence {
	SILENCE_IS_WAIT,
	SILENCE_AFTER_ACKNOWLEDGEMENT,
	SILENCE_IN_BACKGROUND,
};

/* Makes a cause from peer_cause() that of these waits. */
void classify_upstream(const struct upstream *upstream, enum silence silence, struct cause *cause);

/* What a parked goroutine adds to a profile. */
enum goroutine_part {
	PART_WAIT, /* its own time, under `cause` */
	PART_SITE, /* where a peer is called from; the kernel has the time */
	PART_NONE, /* it only carries such a call out */
};

enum goroutine_part classify_goroutine(const struct parked *parked, struct cause *cause);
