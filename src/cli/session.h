/* One live window: a capture that feeds a profile. */
#pragma once

#include "capture/options.h"
#include "profile/profile.h"

struct session;

enum session_event {
	SESSION_SLICE, /* a slice was sealed */
	SESSION_INPUT, /* the caller's descriptor is readable, or a signal handler ran */
	SESSION_OVER,  /* time is up, the target has exited, or SIGINT, SIGTERM or SIGHUP came */
};

/* Starts tracing, and the command if there is one. NULL after a message on stderr. */
struct session *session_open(struct capture_options *options);

/* It belongs to the session, and changes only inside the calls below. */
struct profile *session_profile(const struct session *session);

/* Works until there is something to tell. `input` may be -1. */
enum session_event session_step(struct session *session, int input);

/* Closes the window, seals its last slice and detaches. Call it once. */
void session_finish(struct session *session);

/*
 * Steps to the end with a progress line on stderr, and finishes. `sealed`, unless NULL, sees each
 * slice but the last before it is folded, and returns false to end the window.
 */
void session_run(struct session *session, bool (*sealed)(struct profile *profile, void *context),
		 void *context);

/* Whether a signal ended the window. */
bool session_was_interrupted(const struct session *session);

/* What offcpu exits with: a command's own status, else 0. */
int session_status(const struct session *session);
