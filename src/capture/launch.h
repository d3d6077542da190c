/* Runs the user's command, as the user who called sudo. */
#pragma once

#include "capture/options.h"

struct launch {
	pid_t pid;
	const char *program;
	int gate; /* the child waits on this, and answers on it if it cannot run the program */
	int status;
};

/* Forks a child that waits. Call it before starting threads. These return as fail() does. */
int launch_prepare(struct launch *launch, const struct capture_options *options);

/* Lets the child run the command. */
int launch_release(struct launch *launch);

/* Whether the command has ended. If so, `status` is as a shell would give it. */
bool launch_reap(struct launch *launch, int patience_ms);

/* A child that was never released exits without running anything. */
void launch_close(struct launch *launch);
