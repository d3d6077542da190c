/* Where a result goes. A file is private to the caller, and replaces another only when whole. */
#pragma once

#include <stdio.h>

#include "common/base.h"

struct output_file {
	FILE *stream;
	char *path;	 /* NULL for stdout */
	char *temporary; /* beside it; NULL when writing straight to a device or a pipe */
	bool nameless;	 /* it has not been given that name yet */
};

/* `path` is NULL or "-" for stdout. Returns 0, or a negative errno after a message. */
int output_file_open(struct output_file *file, const char *path);

/* Puts the file in place. Returns as above. */
int output_file_commit(struct output_file *file);

/* Leaves things as they were. */
void output_file_discard(struct output_file *file);

/* Whether it is a terminal that can show colour, and NO_COLOR does not forbid that. */
bool output_wants_colour(const struct output_file *file);
