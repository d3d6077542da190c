/* Cgroups of either version: the one that a user means, and the service that a process is in. */
#pragma once

#include "common/base.h"

/*
 * The directory of a cgroup that is given as a directory, as in /proc/PID/cgroup, as a systemd unit
 * or as a container's id. Interned; NULL after a message.
 */
const char *cgroup_find(const char *given);

/* A process's systemd unit, or else its cgroup's path. Interned; NULL if it has neither. */
const char *cgroup_service(pid_t pid);
