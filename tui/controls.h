/* What every screen shares: moving by keys, a line of input, and the row of hints. */
#pragma once

#include "tui/pen.h"

/* Where `key` leads from `position`, among `count` places; -1 if it is no key for moving. */
int key_move(int key, int position, int count, int page);

/* A text longer than its box. */
struct scroll {
	int offset, length, page;
};

/* Call these around drawing the text. */
void scroll_begin(const struct scroll *scroll, struct pen *pen);
void scroll_end(struct scroll *scroll, const struct pen *pen);
bool scroll_key(struct scroll *scroll, int key);

struct prompt {
	const char *label; /* NULL while nothing is being typed */
	char text[256];
};

/* Takes a key that edits or ends the input. Escape empties it. */
bool prompt_key(struct prompt *prompt, int key);
void prompt_draw(const struct prompt *prompt, struct pen *pen);

/* Whether `text`, which may be NULL, holds what was typed, in either case. */
bool filter_matches(const char *filter, const char *text);

/*
 * Draws "key action|key action" on one line: as many of `some` as fit, then all of `always`.
 * Those whose key is a letter in `dead_keys` are left out.
 */
void hints_draw(struct pen *pen, const char *some, const char *always, const char *dead_keys);
