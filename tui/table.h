/* Rows that can be sorted and filtered, with a cursor that stays on its row as they change. */
#pragma once

#include "tui/controls.h"

#define TABLE_COLUMNS 16

enum column_kind {
	COLUMN_TEXT,
	COLUMN_TAIL, /* text whose end matters most */
	COLUMN_ID,
	COLUMN_COUNT,
	COLUMN_RATE,
	COLUMN_PERCENT,
	COLUMN_DURATION,
	COLUMN_MOMENT,
};

struct column {
	const char *title;
	enum column_kind kind;
	int width;	  /* 0 for text, which shares what the others leave */
	int screen_width; /* narrower screens go without it */
};

struct cell {
	const char *text;
	double value; /* NAN for none */
	enum style style;
	const char *before, *after; /* marks, or NULL */
};

struct table_kind {
	const struct column *columns; /* the last has no title */
	void (*fill)(gconstpointer item, struct cell *cells);
	u64 (*identify)(gconstpointer item);
	/*
	 * These two may be NULL. The first `*count` children stand under their parent, marked in
	 * `tree_column`.
	 */
	const GPtrArray *(*children)(gconstpointer item, guint *count);
	bool (*matches)(gconstpointer item, const char *filter); /* beyond its cells */
	int tree_column;
};

struct table {
	const struct table_kind *kind;
	const struct column *sort; /* NULL for the order given */
	GArray *rows;
	int cursor, first, page;
	bool following; /* until the user picks a row, the cursor stays on the first */
	u64 followed;
};

/* The items must last until the next call. */
void table_load(struct table *table, const GPtrArray *items, const char *filter);

/* `empty` is said in place of no rows. */
void table_draw(struct table *table, struct pen *pen, const char *empty);

/* Takes the keys that move the cursor. */
bool table_key(struct table *table, int key);

/* Turns to the next order, which holds from the next load. */
void table_next_sort(struct table *table);

/* The item under the cursor, or NULL. */
gconstpointer table_current(const struct table *table);

/* The same, and the cursor stays with it from now on. */
gconstpointer table_choose(struct table *table);
