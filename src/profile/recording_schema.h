/* A recording's tables, and which field of the profile each column holds. */
#pragma once

#include "profile/recording_rows.h"

#define RECORDING_APPLICATION_ID 0x6f637075 /* "ocpu" */
#define RECORDING_VERSION 1

/* In the order that they are read. */
enum table_id {
	TABLE_RECORDING,
	TABLE_FRAMES,
	TABLE_STACKS,
	TABLE_CAUSES,
	TABLE_THREADS,
	TABLE_PROCESSES,
	TABLE_SOURCES,
	TABLE_NOTICES,
	TABLE_SLICES,
	TABLE_DETAILS,
	TABLE_COUNT
};

enum column_type {
	COLUMN_NUMBER,	  /* an unsigned integer or a bool, of `size` bytes */
	COLUMN_NAME,	  /* an enum, by `name_of` */
	COLUMN_TEXT,	  /* an interned string */
	COLUMN_REFERENCE, /* a pointer, as the id of a row in `target` */
	COLUMN_FRAMES,	  /* a stack, as a JSON array of ids */
	COLUMN_LINES,	  /* a string vector, each followed by a newline */
	COLUMN_BLOB,	  /* a struct blob */
};

struct column {
	const char *name;
	enum column_type type;
	size_t offset, size;
	u64 most;
	const char *(*name_of)(unsigned int value);
	enum table_id target;
	bool optional;
};

/* Each also has an `id`, which counts from 0. */
struct table {
	const char *name;
	const struct column *columns; /* the last has no name */
};

/* The row of TABLE_RECORDING. Those of stacks and notices are a pointer to one. */
struct recording_row {
	struct profile profile;
	u32 slices;
	bool closed;
};

/* The row of TABLE_DETAILS. */
struct details_row {
	struct blob of[ROW_KINDS];
};

extern const struct table recording_tables[TABLE_COUNT];

#define for_each_column(column, table) \
	for (const struct column *column = recording_tables[table].columns; column->name; column++)

/* The SQL that makes an empty recording. Free it. */
char *recording_schema(void);
