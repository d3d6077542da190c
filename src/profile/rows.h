/* Walking and merging a profile's rows, each of which starts with its slice and thread. */
#pragma once

#include "profile/profile.h"

/* Declares `row`, a pointer to each row of slices `from` up to `to` in turn. */
#define for_each_row(type, row, rows, from, to)                                           \
	for (__typeof__(type) *row = rows_at(rows, from), *row##_end = rows_at(rows, to); \
	     row < row##_end; row++)

/* Where the rows of `slice` begin; NULL in an array that never had any. */
void *rows_at(const GArray *rows, u32 slice);

/* Adds the figures of one struct tally to another's. */
void rows_add_tally(void *to, const void *row);

/* Merges the like tallies of the last slice, and orders them by cause, flags, length and thread. */
void rows_settle_tallies(GArray *tallies, u32 slice);
