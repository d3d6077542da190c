/* Keeps the hooks aimed at a cgroup, and says when to look again at who is in it. */
#pragma once

#include "capture/hooks.h"

struct members {
	const char *directory; /* NULL unless the target is a cgroup */
	u64 inode;
	u64 moves_seen;
	u64 next_look;
};

/* Returns 0, or a negative errno. */
int members_open(struct members *members, struct hooks *hooks, const char *directory);

/* Whether threads may have come or gone since this last said so. */
bool members_changed(struct members *members, struct hooks *hooks, u64 now);

/* Spaces the looks out, so that a cgroup with constant traffic cannot keep offcpu busy. */
void members_looked(struct members *members, u64 began);
