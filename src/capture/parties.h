/* Names the others in a wait: who ended it, who had the CPU, the child, the pipe's other end. */
#pragma once

#include "capture/tasks.h"

/* For each reading, so that a target with very many pipes cannot make offcpu busy. */
#define SEARCH_BUDGET_NS (50 * NS_PER_MS)

struct parties {
	const struct tasks *tasks;
	GHashTable *strangers;	/* untraced processes by pid */
	GHashTable *other_ends; /* pids by inode; 0 if none was found */
	u64 search_ns;		/* spent searching /proc since the caches were emptied */
};

void parties_init(struct parties *parties, const struct tasks *tasks);

/* Its names are NULL if it was not traced and has gone. */
struct party party_of(struct parties *parties, pid_t pid);

/* Fills in the wait's file and parties from its record. */
void parties_find(struct parties *parties, struct wait *wait);

/* Empties the caches, since pids and inodes are reused. */
void parties_refresh(struct parties *parties);
