/* Pages of plain text: help, notices, and a launched command's output. */
#include <string.h>

#include "tui/view.h"

#define KEY_WIDTH 14
#define MOST_LINES 20

/* A row without a meaning is a heading. */
static const struct {
	const char *sign, *meaning;
} help[] = {
	{ "Moving", NULL },
	{ "↑ ↓ j k", "by a row; PgUp PgDn by a page; Home End g G to either end" },
	{ "1-5 Tab", "to another view" },
	{ "Enter", "open a cause, show only one thread, or zoom the flame graph" },
	{ "Esc", "go back; clear the filter; show all threads again" },
	{ "Time", NULL },
	{ "w", "a window of 1 s, 10 s, 60 s or all" },
	{ "p Space", "pause or resume the screen; measuring goes on" },
	{ "[ ]", "move the window back or forwards, by half its length" },
	{ "r", "reset: count from now" },
	{ "Showing", NULL },
	{ "/ s", "filter by a word; sort by the next column" },
	{ "i f", "show or hide idle waits; unfold runtime frames and children" },
	{ "m", "in the flame graph: off-CPU, on-CPU, wall or asynchronous time" },
	{ "n S q", "read notices; save a recording; quit" },
	{ "Marks", NULL },
	{ "~94%", "estimated from a sample of the waits" },
	{ "3.20 s+", "a wait or a stall is still going on" },
	{ "async", "it held no thread, so its share is of the window" },
	{ "└", "a wait of the child that the row above waits for" },
	{ "Figures", NULL },
	{ "time", "the wall time of all threads shown" },
	{ "waits", "how many threads were held up, in the colour of the main class" },
	{ "stalls", "the longest turn of an event loop; the heavy line below is the window" },
	{ "SHARE", "of the wall time of the threads involved" },
	{ "BLOCK", "blocked and not idle" },
	{ "READY", "descriptors that a stall kept waiting" },
};

static struct scroll help_scroll, notices_scroll, output_scroll;

static void draw_help(struct tui *tui G_GNUC_UNUSED, struct pen *pen)
{
	scroll_begin(&help_scroll, pen);
	for (size_t i = 0; i < G_N_ELEMENTS(help); i++) {
		if (!help[i].meaning) {
			pen->y += LINES >= TALL_SCREEN;
			pen_print(pen, STYLE_STRONG, " %s", help[i].sign);
			pen_newline(pen);
			continue;
		}
		pen->x += 3;
		pen_field(pen, STYLE_HEADING, KEY_WIDTH - 3, FIT_LEFT, help[i].sign);
		pen_wrap(pen, STYLE_PLAIN, MOST_LINES, help[i].meaning);
	}
	scroll_end(&help_scroll, pen);
}

static bool help_key(struct tui *tui G_GNUC_UNUSED, int key)
{
	return scroll_key(&help_scroll, key);
}

const struct view help_view = {
	.name = "Help",
	.hints = "Esc back|↑↓ scroll",
	.tall = true,
	.standalone = true,
	.draw = draw_help,
	.key = help_key,
};

static void draw_notices(struct tui *tui, struct pen *pen)
{
	scroll_begin(&notices_scroll, pen);
	pen_newline(pen);
	for_each_pointer(const char, notice, tui->analysis->notices) {
		pen_put(pen, STYLE_WARNING, " ! ");
		pen_wrap(pen, STYLE_PLAIN, MOST_LINES, notice);
	}
	if (!tui->analysis->notices->len)
		pen_put(pen, STYLE_FAINT, " There are no notices.");
	scroll_end(&notices_scroll, pen);
}

static bool notices_key(struct tui *tui G_GNUC_UNUSED, int key)
{
	return scroll_key(&notices_scroll, key);
}

const struct view notices_view = {
	.name = "Notices",
	.hints = "Esc back|↑↓ scroll",
	.tall = true,
	.draw = draw_notices,
	.key = notices_key,
};

/* It follows the end of the output until the user scrolls up. */
static void draw_output(struct tui *tui, struct pen *pen)
{
	g_autofree char *output = tui->services.command_output(tui->services.context);
	g_auto(GStrv) lines = g_strsplit(g_strchomp(output), "\n", -1);
	struct scroll *scroll = &output_scroll;
	bool at_end = scroll->offset >= scroll->length - scroll->page;
	int last;

	scroll->length = g_strv_length(lines);
	scroll->page = pen_height(pen);
	last = MAX(scroll->length - scroll->page, 0);
	scroll->offset = at_end ? last : MIN(scroll->offset, last);
	for (char **line = lines + scroll->offset; *line && pen->y < pen->bottom; line++) {
		/* Of a line that redraws itself, only the last state counts. */
		const char *redrawn = strrchr(g_strchomp(*line), '\r');

		pen_print(pen, STYLE_PLAIN, " %s", redrawn ? redrawn + 1 : *line);
		pen_newline(pen);
	}
	if (!*lines)
		pen_put(pen, STYLE_FAINT, " The command has printed nothing.");
}

static bool output_key(struct tui *tui G_GNUC_UNUSED, int key)
{
	return scroll_key(&output_scroll, key);
}

const struct view output_view = {
	.name = "Output",
	.hints = "↑↓ scroll|End follow|Tab next view",
	.tall = true,
	.standalone = true,
	.draw = draw_output,
	.key = output_key,
};
