/* A process's root directory, held open so that its files can be reached after its exit. */
#pragma once

#include "common/base.h"

#include <sys/stat.h>

struct root;

/* A reference to the root of `pid`, shared with all that have the same one; NULL if it has gone. */
struct root *root_of(pid_t pid);

/* Our own root, which lasts for ever. The reference is borrowed. */
struct root *root_own(void);

/* Takes another reference. */
struct root *root_ref(struct root *root);

/* Drops a reference. */
void root_unref(struct root *root);

/* An O_PATH descriptor of `path`, or -1. Neither ".." nor a link leads out of the root. */
int root_find(const struct root *root, const char *path);

/* Consumes an O_PATH descriptor or -1, and opens it for reading if it is a regular file. */
int reopen_regular(int path_fd, struct stat *status);
