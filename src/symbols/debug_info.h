/* Opening the DWARF of one file at the least cost, and without letting libdw look for files. */
#pragma once

#include "symbols/debug_file.h"

#include <elfutils/libdw.h>

struct debug_info;

/* The DWARF in `image`, which must outlive it, or NULL. */
struct debug_info *debug_info_open(struct image *image, const struct location *location);

/* Accepts NULL. */
void debug_info_free(struct debug_info *info);

/* libdw's handle, or NULL. */
Dwarf *debug_info_dwarf(const struct debug_info *info);

/* Finds the compilation unit that holds the code at `address`. Valid until the next call. */
bool debug_info_unit_at(struct debug_info *info, u64 address, Dwarf_Die *unit);

/* Adds the code ranges of `die` to `ranges`, with its offset as their value. */
void die_add_ranges(Dwarf_Die *die, GArray *ranges);
