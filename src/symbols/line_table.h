/*
 * A compilation unit's line table. It is a program, which is run again from a bookmark for each
 * address. libdw would keep and sort every row, at 25 MB for one large unit of C++.
 */
#pragma once

#include "symbols/line_header.h"

struct line_table;

/* The table at `offset`; empty if it cannot be read. `directory` is the build's, interned. */
struct line_table *line_table_new(const struct line_sections *sections, u64 offset,
				  const char *directory);

void line_table_free(struct line_table *table);

/* Finds the file's number and the line of the code at `address`. */
bool line_table_find(const struct line_table *table, u64 address, u64 *file, u32 *line);

/* The interned path of the file with this number, or NULL. */
const char *line_table_path(const struct line_table *table, u64 file);
