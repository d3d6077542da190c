/*
 * All drawing goes through a pen, which makes any text safe, keeps it inside a box, and turns the
 * views' UTF-8 symbols into ASCII where the terminal needs that.
 */
#pragma once

#include "tui/style.h"

struct pen {
	int left, top, right, bottom; /* right and bottom lie just outside */
	int x, y;		      /* what is drawn above or below the box takes room unseen */
	enum style forced;	      /* unless STYLE_PLAIN, it overrides every style */
};

enum fit {
	FIT_LEFT,
	FIT_RIGHT,
	FIT_TAIL, /* on the left, losing its start if it is too long */
};

struct pen pen_screen(void);

/* Each takes some lines away from `pen`, and returns a pen for them. */
struct pen pen_take_top(struct pen *pen, int height);
struct pen pen_take_bottom(struct pen *pen, int height);

/* The columns left on this line. */
int pen_room(const struct pen *pen);
int pen_height(const struct pen *pen);

/* The columns that `text` will take. */
int pen_measure(const char *text);

void pen_put(struct pen *pen, enum style style, const char *text);
void pen_print(struct pen *pen, enum style style, const char *format, ...) G_GNUC_PRINTF(3, 4);
void pen_repeat(struct pen *pen, enum style style, const char *glyph, int count);

/* Exactly `width` columns. */
void pen_field(struct pen *pen, enum style style, int width, enum fit fit, const char *text);

/* Breaks `text` into at most `limit` lines that start at this column, and ends the last. */
void pen_wrap(struct pen *pen, enum style style, int limit, const char *text);

/* One of `rows` lines of a column filled to `fraction`; row 0 is the top one. */
void pen_column(struct pen *pen, enum style style, double fraction, int row, int rows);

void pen_newline(struct pen *pen);
