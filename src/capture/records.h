/* Turns the kernel's records, in time order, into calls to the sink. */
#pragma once

#include "capture/parties.h"
#include "capture/stacks.h"

struct records {
	struct tasks tasks;
	struct parties parties;
	struct stacks stacks;
	u64 online_cpus[AFFINITY_WORDS];
	GArray *held;	/* waits that a child ended by its exec, until its command line comes */
	u64 exec_at;	/* the last exec of a program that may have a runtime */
	u64 changed_at; /* the last fork, exit or mapping */
	u64 sighted_at; /* the last wait in an event loop that is not being timed */
};

void records_init(struct records *records, const struct capture_sink *sink, struct hooks *hooks,
		  struct symbols *symbols);

/* Takes the records, and frees the array. */
void records_handle(struct records *records, GPtrArray *batch);

/* Gives the sink the waits that are held for process `pid`; for 0, all of them. */
void records_release(struct records *records, pid_t pid);
