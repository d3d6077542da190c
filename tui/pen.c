#include "tui/pen.h"

#include <math.h>
#include <string.h>
#include <wchar.h>

#include "common/text.h"

#define ELLIPSIS "…"

static const char symbols[] = "…·─│▏└▸▾▴←→↑↓░━▁▂▃▄▅▆▇█";
static const char stand_ins[] = "~--||\\>v^<>^v.=__..::##";

static char stand_in(gunichar character)
{
	const char *found = g_utf8_strchr(symbols, -1, character);

	return found ? stand_ins[g_utf8_pointer_to_offset(symbols, found)] : '?';
}

/* Text in which each character takes the columns that text_width() says, on this terminal. */
static char *drawable(const char *raw)
{
	g_autofree char *safe = text_printable(raw);
	GString *text = g_string_new(NULL);

	for (const char *at = safe; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);
		char one[8] = "";

		g_unichar_to_utf8(character, one);
		if (character < 0x80 ||
		    (terminal_has_utf8() && wcwidth(character) == (int)text_width(one)))
			g_string_append(text, one);
		else
			g_string_append_c(text, stand_in(character));
	}
	return g_string_free(text, FALSE);
}

struct pen pen_screen(void)
{
	return (struct pen){ .right = COLS, .bottom = LINES };
}

struct pen pen_take_top(struct pen *pen, int height)
{
	struct pen taken = *pen;

	taken.bottom = pen->y = pen->top = MIN(pen->top + MAX(height, 0), pen->bottom);
	taken.y = taken.top;
	return taken;
}

struct pen pen_take_bottom(struct pen *pen, int height)
{
	struct pen taken = *pen;

	taken.y = taken.top = pen->bottom = MAX(pen->bottom - MAX(height, 0), pen->top);
	return taken;
}

int pen_room(const struct pen *pen)
{
	return MAX(pen->right - pen->x, 0);
}

int pen_height(const struct pen *pen)
{
	return pen->bottom - pen->top;
}

int pen_measure(const char *text)
{
	g_autofree char *shown = drawable(text);

	return text_width(shown);
}

/* Draws as much of drawable text as fits in `columns`. */
static void emit(struct pen *pen, enum style style, const char *shown, int columns)
{
	g_autofree char *part = g_strndup(shown, text_fitting(shown, MAX(columns, 0)));

	if (*part && pen->y >= pen->top && pen->y < pen->bottom) {
		attrset(style_attributes(pen->forced ?: style));
		mvaddstr(pen->y, pen->x, part);
	}
	pen->x += text_width(part);
}

static void emit_cut(struct pen *pen, enum style style, const char *shown, int columns)
{
	g_autofree char *ellipsis = NULL;

	if ((int)text_width(shown) <= columns) {
		emit(pen, style, shown, columns);
		return;
	}
	ellipsis = drawable(ELLIPSIS);
	emit(pen, style, shown, columns - 1);
	emit(pen, style, ellipsis, columns);
}

void pen_put(struct pen *pen, enum style style, const char *text)
{
	g_autofree char *shown = drawable(text);

	emit_cut(pen, style, shown, pen_room(pen));
}

void pen_print(struct pen *pen, enum style style, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	pen_put(pen, style, text);
}

void pen_repeat(struct pen *pen, enum style style, const char *glyph, int count)
{
	g_autofree char *shown = drawable(glyph);
	g_autoptr(GString) run = g_string_new(NULL);

	for (int i = 0; i < count; i++)
		g_string_append(run, shown);
	emit(pen, style, run->str, pen_room(pen));
}

void pen_field(struct pen *pen, enum style style, int width, enum fit fit, const char *text)
{
	g_autofree char *shown = drawable(text);
	int end = pen->x + CLAMP(width, 0, pen_room(pen));
	int excess = (int)text_width(shown) - (end - pen->x);
	const char *start = shown;

	if (fit == FIT_RIGHT)
		pen_repeat(pen, style, " ", -excess);
	if (fit == FIT_TAIL && excess > 0 && end > pen->x) {
		pen_put(pen, style, ELLIPSIS);
		start += text_fitting(start, excess + 1);
		if ((int)text_width(start) > end - pen->x)
			start = g_utf8_next_char(start);
	}
	emit_cut(pen, style, start, end - pen->x);
	pen_repeat(pen, style, " ", end - pen->x);
}

void pen_wrap(struct pen *pen, enum style style, int limit, const char *text)
{
	g_autofree char *shown = drawable(text);
	int indent = pen->x, width = pen_room(pen);
	const char *rest = shown;

	for (int line = 1; line < limit && width > 2; line++) {
		size_t length = text_fitting(rest, width);
		const char *space = memrchr(rest, ' ', length + 1);
		g_autofree char *part = NULL;

		if (!rest[length])
			break;
		/* A long word is cut where the line ends, instead of leaving that half empty. */
		if (space && (size_t)(space - rest) > length / 2)
			length = space - rest;
		part = g_strndup(rest, length);
		emit(pen, style, part, width);
		rest += length + (rest[length] == ' ');
		pen->y++;
		pen->x = indent;
	}
	emit_cut(pen, style, rest, width);
	pen_newline(pen);
}

void pen_column(struct pen *pen, enum style style, double fraction, int row, int rows)
{
	static const char *const eighths[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	/* A full column stops short of whatever is above it. */
	int height = fraction > 0 ? MAX(lround(MIN(fraction, 1) * (rows * 8 - 2)), 1) : 0;
	int filled = height - (rows - 1 - row) * 8;

	pen_put(pen, style, eighths[CLAMP(filled, 0, 8)]);
}

void pen_newline(struct pen *pen)
{
	pen->x = pen->left;
	pen->y++;
}
