/* Traces a target and tells a sink what it sees. Errors are a negative errno, after a message. */
#pragma once

#include "capture/events.h"
#include "capture/options.h"

struct capture;

struct capture_losses {
	u64 lost_events, gaps, threshold_ns;
};

/* Checks the target and loads the hooks. NULL after a message. `options` and `sink` must last. */
struct capture *capture_open(struct capture_options *options, const struct capture_sink *sink);

/* Opens the window at `*start`, before the sink hears of any time, and starts a command. */
int capture_start(struct capture *capture, u64 *start);

/* Works until `deadline` at most. True if `input` is readable, or a signal handler ran. */
bool capture_poll(struct capture *capture, u64 deadline, int input);

/* Gives the sink every thread's totals and the long open waits. Returns the time they reach. */
u64 capture_read(struct capture *capture);

/* Whether time is up, or the target has exited. */
bool capture_is_over(struct capture *capture);

/* Closes the window, gives the sink the rest, and detaches. Returns when the window ended. */
u64 capture_finish(struct capture *capture);

struct capture_losses capture_losses(struct capture *capture);

/* A finished capture's command's exit status, after waiting a little if `interrupted`; else 0. */
int capture_status(struct capture *capture, bool interrupted);
