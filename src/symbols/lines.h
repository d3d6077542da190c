/* Files, lines and inlined calls, from DWARF. */
#pragma once

#include "common/frame.h"
#include "symbols/debug_info.h"

struct lines;

/* `info` must outlive the result. */
struct lines *lines_new(struct debug_info *info);

/* Accepts NULL. */
void lines_free(struct lines *lines);

/*
 * Appends a struct frame for each call inlined at `address`, innermost first, and one for the
 * function around them; or nothing. Their strings are interned, and functions still mangled.
 */
void lines_at(struct lines *lines, u64 address, GArray *frames);
