/* The screens of `offcpu top`. They draw analyses of a profile, on a terminal that is open. */
#pragma once

#include "analysis/analysis.h"

struct tui;

/* What the screens need from their caller. A recording needs neither function. */
struct tui_services {
	/* Writes a new recording. Returns 0, or a negative errno after a message. */
	int (*save)(const struct profile *profile, const char *path);
	/* The end of what a launched command has printed; free it. NULL if there is no command. */
	char *(*command_output)(void *context);
	void *context;
};

/*
 * A recording comes with the `stretch` to show first. Without one the profile is live: it grows,
 * and is folded here to keep memory flat.
 */
struct tui *tui_new(struct profile *profile, const struct selection *stretch,
		    const struct tui_services *services);
void tui_free(struct tui *tui);

/* The last slice was sealed. `why` is a few words, such as "target exited". */
void tui_end(struct tui *tui, const char *why);

/* Acts on the keys that have come, and draws any new slices. False when the user wants to leave. */
bool tui_update(struct tui *tui);

/* Something to look at until there is a profile. */
void tui_show_starting(void);
