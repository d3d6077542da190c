/* How a process sees the file system: its root, directory and user. It outlives the process. */
#pragma once

#include "symbols/root.h"

struct viewpoint {
	pid_t pid;
	pid_t inner_pid; /* in its own PID namespace */
	struct root *root;
	char *directory; /* from `root`; NULL if unknown */
	uid_t uid;
	gid_t gid;
	GArray *groups;	   /* of gid_t */
	u64 start_time;	   /* tells a later process with the same pid apart; 0 if unknown */
	u64 digest;	   /* as last given to viewpoint_follow() */
	bool is_outdated;  /* the process has changed since the last look */
	gint64 refresh_at; /* on the monotonic clock */
};

/* Starts from what `parent`, which may be NULL, sees. Until a refresh, the user is nobody. */
void viewpoint_init(struct viewpoint *viewpoint, pid_t pid, const struct viewpoint *parent);

/* Frees what it holds. */
void viewpoint_clear(struct viewpoint *viewpoint);

/* Distrusts the user until the next refresh, since an exec often follows a change of user. */
void viewpoint_expire(struct viewpoint *viewpoint);

/* Looks at the process again if it still lives, a few times a second or if outdated. */
void viewpoint_refresh(struct viewpoint *viewpoint);

/* Outdates it if `digest`, which changes with the process's user and directories, is new. */
void viewpoint_follow(struct viewpoint *viewpoint, u64 digest);

/* Opens a regular file for reading just as the process could, or returns -1. */
int viewpoint_open(const struct viewpoint *viewpoint, const char *path, struct stat *status);
