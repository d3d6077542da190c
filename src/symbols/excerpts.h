/*
 * A compressed .debug_info, shown to libdw one compilation unit at a time. A run needs a dozen of
 * glibc's four thousand units, and holding them all would take 9 MB.
 */
#pragma once

#include "symbols/image.h"

#include <elfutils/libdw.h>

/* For one file's .debug_info, and again for its other sections. */
#define MAX_INFLATED_BYTES (256 << 20)

struct excerpts;

/* Takes over `section` of `image` if it is compressed with zlib; else returns NULL. */
struct excerpts *excerpts_new(struct image *image, Elf_Scn *section);

/* Accepts NULL. */
void excerpts_free(struct excerpts *excerpts);

/*
 * Finds the unit with the code at `address`, in a Dwarf of its own that may be used until the next
 * call. False if .debug_aranges does not list it, or if it refers to other units.
 */
bool excerpts_unit_at(struct excerpts *excerpts, u64 address, Dwarf_Die *unit);

/* The whole section, for what an excerpt cannot do, or NULL. Usable until the next call. */
Dwarf *excerpts_whole(struct excerpts *excerpts);
