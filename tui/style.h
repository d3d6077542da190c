/* How things look. Colours are mid-tones, which read on light and dark backgrounds alike. */
#pragma once

#include "profile/cause.h"
#include "tui/terminal.h"

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_HEADING,
	STYLE_SITE,
	STYLE_ALARM,
	STYLE_WARNING,
	STYLE_GOOD,
	STYLE_BAND, /* the title, and the heads of columns */
	STYLE_CURSOR,
	STYLE_BADGE,
	STYLE_PICKED_BLOCK,
	/* Each of these is the first of CLASS_COUNT: a class's colour, as text and as a block. */
	STYLE_CLASS,
	STYLE_BLOCK = STYLE_CLASS + CLASS_COUNT,
	STYLE_IDLE_BLOCK = STYLE_BLOCK + CLASS_COUNT,
	STYLE_COUNT
};

void styles_init(void);
attr_t style_attributes(enum style style);

/* What fills a bar for this class: a block, or a letter where no colour tells classes apart. */
const char *class_glyph(enum wait_class class);
