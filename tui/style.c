#include "tui/style.h"

#include <stdlib.h>

#define DEFAULT (-1)

struct colours {
	short text, ground;
};

struct look {
	struct colours rich, basic; /* for terminals with 256 colours, and with 8 */
	attr_t with_colour, without;
};

static const struct look looks[STYLE_CLASS] = {
	[STYLE_PLAIN] = { { DEFAULT, DEFAULT }, { DEFAULT, DEFAULT }, A_NORMAL, A_NORMAL },
	[STYLE_STRONG] = { { DEFAULT, DEFAULT }, { DEFAULT, DEFAULT }, A_BOLD, A_BOLD },
	[STYLE_FAINT] = { { 244, DEFAULT }, { DEFAULT, DEFAULT }, A_NORMAL, A_NORMAL },
	[STYLE_HEADING] = { { 32, DEFAULT }, { DEFAULT, DEFAULT }, A_BOLD, A_BOLD },
	[STYLE_SITE] = { { DEFAULT, DEFAULT }, { DEFAULT, DEFAULT }, A_BOLD, A_BOLD },
	[STYLE_ALARM] = { { 196, DEFAULT }, { COLOR_RED, DEFAULT }, A_BOLD, A_BOLD },
	[STYLE_WARNING] = { { 166, DEFAULT }, { COLOR_MAGENTA, DEFAULT }, A_NORMAL, A_BOLD },
	[STYLE_GOOD] = { { 34, DEFAULT }, { COLOR_GREEN, DEFAULT }, A_BOLD, A_BOLD },
	[STYLE_BAND] = { { 231, 24 }, { COLOR_BLACK, COLOR_GREEN }, A_NORMAL, A_UNDERLINE },
	[STYLE_CURSOR] = { { 16, 116 }, { COLOR_BLACK, COLOR_CYAN }, A_NORMAL, A_REVERSE },
	[STYLE_BADGE] = { { 16, 220 }, { COLOR_BLACK, COLOR_YELLOW }, A_NORMAL, A_REVERSE },
	[STYLE_PICKED_BLOCK] = { { DEFAULT, DEFAULT },
				 { DEFAULT, DEFAULT },
				 A_REVERSE | A_BOLD,
				 A_REVERSE },
};

/* Of the basic eight, yellow is lost on white and blue on black. */
static const struct {
	short rich, pale, basic;
	const char *letter;
} classes[CLASS_COUNT] = {
	[CLASS_NETWORK] = { 33, 111, COLOR_CYAN, "n" },
	[CLASS_CHILD] = { 135, 183, COLOR_MAGENTA, "c" },
	[CLASS_PIPE] = { 166, 215, COLOR_RED, "p" },
	[CLASS_FILE] = { 136, 186, COLOR_MAGENTA, "f" },
	[CLASS_RUNQUEUE] = { 197, 210, COLOR_RED, "r" },
	[CLASS_THROTTLED] = { 131, 181, COLOR_RED, "t" },
	[CLASS_LOCK] = { 163, 212, COLOR_MAGENTA, "l" },
	[CLASS_SLEEP] = { 31, 110, COLOR_CYAN, "s" },
	[CLASS_MEMORY] = { 99, 147, COLOR_MAGENTA, "m" },
	[CLASS_STOPPED] = { 95, 138, COLOR_RED, "z" },
	[CLASS_OTHER] = { 66, 109, COLOR_CYAN, "o" },
	[CLASS_ON_CPU] = { 34, 114, COLOR_GREEN, "#" },
};

static attr_t attributes[STYLE_COUNT];
static bool coloured;

static struct look look_of(int style)
{
	int class = (style - STYLE_CLASS) % CLASS_COUNT;

	if (style < STYLE_CLASS)
		return looks[style];
	if (style == STYLE_IDLE_BLOCK)
		return (struct look){ { 16, 250 }, { COLOR_BLACK, COLOR_WHITE }, 0, 0 };
	if (style >= STYLE_BLOCK)
		return (struct look){ .rich = { 16, classes[class].pale },
				      .basic = { COLOR_BLACK, classes[class].basic } };
	return (struct look){ .rich = { classes[class].rich, DEFAULT },
			      .basic = { classes[class].basic, DEFAULT } };
}

void styles_init(void)
{
	coloured = !*(getenv("NO_COLOR") ?: "") && has_colors() && start_color() == OK &&
		   use_default_colors() == OK && COLOR_PAIRS > STYLE_COUNT;
	for (int style = 0; style < STYLE_COUNT; style++) {
		struct look look = look_of(style);
		/* On a direct-colour terminal the numbers above 7 are not the palette's. */
		struct colours colours = COLORS == 256 ? look.rich : look.basic;

		attributes[style] = look.without;
		if (coloured && init_pair(style + 1, colours.text, colours.ground) == OK)
			attributes[style] = COLOR_PAIR(style + 1) | look.with_colour;
	}
}

attr_t style_attributes(enum style style)
{
	return attributes[style];
}

const char *class_glyph(enum wait_class class)
{
	return coloured && COLORS == 256 && terminal_has_utf8() ? "█" : classes[class].letter;
}
