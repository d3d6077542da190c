/* Lays out text in 80 columns. Whatever it is given is made printable. */
#pragma once

#include <stdio.h>

#include "common/base.h"

#define PAGE_COLUMNS 80

enum ink {
	INK_PLAIN,
	INK_BOLD,
	INK_FAINT,
	INK_RED,
	INK_GREEN,
	INK_YELLOW,
	INK_CYAN,
};

struct page {
	FILE *out;
	bool colour;
	size_t column;
	size_t indent; /* of the lines that the present one wraps onto */
};

/* Adds words to the line, and wraps between them. */
void page_add(struct page *page, enum ink ink, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Adds as much of `text` as fits on the line, by leaving out its middle. */
void page_add_elided(struct page *page, enum ink ink, const char *text);

/* Adds `text` unbroken: on the next line if it must. */
void page_add_whole(struct page *page, enum ink ink, const char *gap, const char *format, ...)
	G_GNUC_PRINTF(4, 5);

/* Starts a line with a label, under whose text it wraps. */
void page_label(struct page *page, const char *label);

void page_end_line(struct page *page);
