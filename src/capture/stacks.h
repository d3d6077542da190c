/* Makes a record's whole stack: the kernel's frames, then native and language frames. */
#pragma once

#include "capture/events.h"
#include "capture/hooks.h"

struct stacks {
	struct hooks *hooks;
	GHashTable *kernel_frames; /* by address */
	GPtrArray *parts;	   /* pages and walks whose wait or sample has not come yet */
	GPtrArray *frames;
	u8 *bytes;
};

void stacks_init(struct stacks *stacks, struct hooks *hooks);

/* Takes a RECORD_PAGE or RECORD_WALK. */
void stacks_keep(struct stacks *stacks, struct record_header *part);

/* Sets the wait's stack and hint. False if it is an open wait whose thread has run since. */
bool stacks_make(struct stacks *stacks, struct wait *wait);
