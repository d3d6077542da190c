/*
 * Gives processes and threads their entries in the profile. In a long window, one that has exited
 * hands its entry on to the next of its kind, so that a server which forks for each request keeps
 * memory flat. Those that share an entry never overlap in time.
 */
#pragma once

#include "profile/profile.h"

struct entries {
	struct profile *profile;
	GHashTable *vacant; /* a GPtrArray of entries for each kind */
};

void entries_init(struct entries *entries, struct profile *profile);

/* Whether entries are being handed on yet. */
bool entries_are_shared(const struct entries *entries);

struct process_info *entries_take_process(struct entries *entries, pid_t pid,
					  const struct process_info *parent, const char *name);
struct thread_info *entries_take_thread(struct entries *entries, pid_t tid,
					const struct process_info *process);

void entries_leave_process(struct entries *entries, struct process_info *process);
void entries_leave_thread(struct entries *entries, struct thread_info *thread);
