/* Gives a wait its class, its resource, and a first opinion on whether it is idle. */
#pragma once

#include "capture/events.h"
#include "profile/cause.h"

/* What one thread's earlier waits say about its next. It starts as zeros. */
struct classify_memory {
	u64 client_socket, bytes_sent;
};

/* These fill in all of `cause` but its site and `meanwhile`. */
void classify_blocked(const struct wait *wait, struct classify_memory *memory, struct cause *cause);
void classify_runqueue(const struct wait *wait, struct cause *cause);
void classify_sample(const struct wait *sample, struct cause *cause);

/* Sets only the waker, of a cause that has its class. */
void classify_waker(const struct wait *wait, struct cause *cause);
