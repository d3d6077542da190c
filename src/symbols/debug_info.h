/* Opening the DWARF of one file at the least cost, and without letting libdw look for files. */
#pragma once

#include "symbols/debug_file.h"
#include "symbols/line_table.h"

#include <elfutils/libdw.h>

struct debug_info;

/* The DWARF in `image`, which must outlive it, or NULL. */
struct debug_info *debug_info_open(struct image *image, const struct location *location);

/* Accepts NULL. */
void debug_info_free(struct debug_info *info);

/* libdw's handle, or NULL. */
Dwarf *debug_info_dwarf(const struct debug_info *info);

/* Finds the compilation unit with the code at `address`, valid until the next call, and its offset.
 */
bool debug_info_unit_at(struct debug_info *info, u64 address, Dwarf_Die *unit, u64 *offset);

/* The line table of a unit, which outlives it but not `info`. */
struct line_table *debug_info_line_table(const struct debug_info *info, Dwarf_Die *unit);

/* Adds the code ranges of `die` to `ranges`. */
void die_add_ranges(Dwarf_Die *die, GArray *ranges, u64 value);
