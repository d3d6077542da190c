/* Text for people: hostile bytes made safe, widths in columns, and short figures. */
#pragma once

#include "common/base.h"

/* A figure in a form that can be passed straight to printf as `.text`. */
struct figure {
	char text[24];
};

/* Valid UTF-8 with nothing that a terminal would act on: such characters become escapes. */
char *text_printable(const char *raw);

/* How many columns printable text takes. */
size_t text_width(const char *text);

/* How many bytes at the start of printable text fit in `columns`. */
size_t text_fitting(const char *text, size_t columns);

/* The last component of a path, without copying it. */
const char *text_basename(const char *path);

/* An interned string, made as printf would. */
const char *text_interned(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* A path as it would be typed into a shell. Interned. */
const char *text_typed(const char *path);

/* "2.82 s", "23 ms", "0.6 ms", "45 us". */
struct figure text_duration(u64 ns);

/* A time from the window's start: "1:05", or "2:01:05". */
struct figure text_moment(u64 ns);

/* A fraction as "94%", "<1%" or "0%". */
struct figure text_percent(double fraction);

/* "120", "12,345". */
struct figure text_count(double count);

/* "s" unless `count` is 1. */
const char *text_plural(double count);

/* Hostile text made printable and at most `columns` wide, by leaving out its middle. Free it. */
char *text_elided(const char *raw, size_t columns);

/* Whether `text`, which may be NULL, fits one of the NULL-terminated globs. A * takes slashes too.
 */
bool text_matches_any(const char *const *globs, const char *text);
