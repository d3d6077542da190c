/* Walking and merging a profile's rows, each of which starts with its slice and thread. */
#pragma once

#include "profile/profile.h"

/* Declares `row`, a pointer to each row of slices `from` up to `to` in turn. */
#define for_each_row(type, row, rows, from, to)                                           \
	for (__typeof__(type) *row = rows_at(rows, from), *row##_end = rows_at(rows, to); \
	     row < row##_end; row++)

/* Where the rows of `slice` begin; NULL in an array that never had any. */
void *rows_at(const GArray *rows, u32 slice);

/* Merges like tallies between two positions, keeping the order in which they first came. */
void rows_merge_tallies(GArray *tallies, guint from, guint to);
