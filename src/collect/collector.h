/* Fills a profile from a capture: it classifies each wait, and follows it to who is to blame. */
#pragma once

#include "capture/events.h"
#include "collect/entries.h"

struct collector {
	struct capture_sink sink;
	struct profile *profile;
	struct entries entries;
	GHashTable *unread_forks;      /* by process, the tracks of those that have no totals yet */
	u64 started_at;		       /* the window's start, on the capture's clock */
	GHashTable *seen_sites;	       /* whose source has been looked for */
	GHashTable *loops;	       /* a live thread's info, by its process and loop key */
	GHashTable *routes, *blocking; /* what is known of upstreams */
};

void collector_init(struct collector *collector, struct profile *profile);
