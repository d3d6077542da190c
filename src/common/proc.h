/* What /proc says of a process. Strings are interned; NULL or 0 means that it has gone. */
#pragma once

#include "common/base.h"

/* A command line of this length is taken to have been cut. */
#define MOST_COMMAND_BYTES 256

/* Arguments that are each ended by a NUL, as one line with the quotes that a shell would need. */
const char *command_line(const char *arguments, size_t size);

const char *proc_command(pid_t pid);
const char *proc_name(pid_t pid);

/* A number from /proc/PID/status, such as that of "Tgid" or "PPid". */
long proc_status(pid_t pid, const char *key);

/* Whether it has a thread that is no zombie. */
bool proc_is_alive(pid_t pid);

/* In clock ticks since the boot. */
u64 proc_start_time(pid_t pid);

bool proc_is_kernel_thread(pid_t pid);

/* Whether it has run no program of its own. */
bool proc_is_fork(pid_t pid);

/* How often a thread has been given a CPU, or -1. */
s64 proc_runs(pid_t pid, pid_t tid);

/* The pids of all processes, as a GArray of pid_t. */
GArray *proc_list(void);

/* Whether a process has a pipe or socket open; for a pipe, at the writing end or the other. */
bool proc_holds(pid_t pid, u64 inode, bool is_pipe, bool writing_end);
