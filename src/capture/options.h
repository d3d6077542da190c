/* What to trace, and how closely. */
#pragma once

#include "common/base.h"

enum target_kind {
	TARGET_NONE,
	TARGET_PROCESSES,
	TARGET_THREADS,
	TARGET_NAME,
	TARGET_COMMAND,
	TARGET_CGROUP,
	TARGET_MACHINE,
};

struct target {
	enum target_kind kind;
	GArray *ids;	    /* of pid_t, without repeats; target_resolve() fills it in for a name */
	const char *name;   /* of processes or a cgroup, as it was given */
	const char *cgroup; /* its directory, from target_resolve() */
	char **command;
};

struct capture_options {
	struct target target;
	u64 duration_ns; /* 0 to go on until the target exits */
	u64 stall_ns;	 /* 0 to leave event loops alone */
	u64 download_ns; /* for debug files from debuginfod; 0 for no network connection */
	u32 stack_rate;
	u32 sample_hz;	    /* 0 for no on-CPU samples */
	int command_output; /* if not 0, a command's stdout and stderr; its stdin is then empty */
};
