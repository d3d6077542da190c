/* Gives the sink what the kernel has summed of the waits for upstreams. */
#pragma once

#include "capture/parties.h"

struct upstreams {
	struct parties *parties;
	GHashTable *peers; /* by the kernel's hash */
};

void upstreams_init(struct upstreams *upstreams, struct parties *parties);

/* Finds the requests that are outstanding as the window opens. */
int upstreams_seed(struct upstreams *upstreams);

/* All up to `now`, with the requests still outstanding that were sent before `sent_before`. */
void upstreams_read(struct upstreams *upstreams, u64 now, u64 sent_before);

/* The peer of the socket with this inode, if a target has sent to it; valid until a reading. */
const struct peer *upstreams_peer_of(struct upstreams *upstreams, u64 inode, pid_t pid,
				     bool *awaits_reply);
