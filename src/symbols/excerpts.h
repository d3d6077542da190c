/*
 * A file's .debug_info, shown to libdw one compilation unit at a time. Given the whole, libdw
 * visits every unit and keeps all that it parses; a run needs a dozen of glibc's four thousand.
 */
#pragma once

#include "symbols/image.h"

#include <elfutils/libdw.h>

/* For one file's .debug_info, and again for its other sections. */
#define MAX_INFLATED_BYTES (256 << 20)

struct excerpts;

/* Takes over the .debug_info of `image`. NULL unless it has one, plain or compressed with zlib. */
struct excerpts *excerpts_new(struct image *image);

/* Accepts NULL. */
void excerpts_free(struct excerpts *excerpts);

/* Finds the unit that starts at `offset`. It may be used until the next call. */
bool excerpts_unit(struct excerpts *excerpts, u64 offset, Dwarf_Die *unit);

/* The whole section, or NULL. Its units may be used until the next call. */
Dwarf *excerpts_whole(struct excerpts *excerpts);
