/* A table of address ranges, each with a value: filled, sorted, then searched. */
#pragma once

#include "common/base.h"

struct range {
	u64 start, end;
	u64 value;
};

/* An empty GArray of struct range. */
GArray *ranges_new(void);

/* Adds a range, unless it is empty. */
void ranges_add(GArray *ranges, u64 start, u64 end, u64 value);

/* Sorts by start. Ranges that start together keep their order. */
void ranges_sort(GArray *ranges);

/* The last of the sorted ranges that holds `address`, or NULL. */
const struct range *ranges_find(const GArray *ranges, u64 address);

/* How many elements start at or below `address`, in a sorted GArray of structs that begin so. */
guint count_starting_by(const GArray *array, size_t element_size, u64 address);
