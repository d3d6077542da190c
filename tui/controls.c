#include "tui/controls.h"

#include <string.h>

int key_move(int key, int position, int count, int page)
{
	switch (key) {
	case KEY_UP:
	case 'k':
		position--;
		break;
	case KEY_DOWN:
	case 'j':
		position++;
		break;
	case KEY_PPAGE:
		position -= page;
		break;
	case KEY_NPAGE:
		position += page;
		break;
	case KEY_HOME:
	case 'g':
		position = 0;
		break;
	case KEY_END:
	case 'G':
		position = count;
		break;
	default:
		return -1;
	}
	return MAX(MIN(position, count - 1), 0);
}

void scroll_begin(const struct scroll *scroll, struct pen *pen)
{
	pen->y = pen->top - scroll->offset;
}

void scroll_end(struct scroll *scroll, const struct pen *pen)
{
	struct pen corner = { .top = pen->top, .bottom = pen->bottom, .right = COLS };

	scroll->page = pen_height(pen);
	scroll->length = pen->y - pen->top + scroll->offset;
	if (pen->y > pen->bottom) {
		corner.x = MAX(COLS - 8, 0);
		corner.y = pen->bottom - 1;
		pen_put(&corner, STYLE_BAND, " ↓ more ");
	}
	/* The text may have shrunk, or the box grown. */
	scroll->offset = MAX(MIN(scroll->offset, scroll->length - scroll->page), 0);
}

bool scroll_key(struct scroll *scroll, int key)
{
	int offset = key_move(key, scroll->offset, scroll->length - scroll->page + 1, scroll->page);

	if (offset >= 0)
		scroll->offset = offset;
	return offset >= 0;
}

bool prompt_key(struct prompt *prompt, int key)
{
	size_t length = strlen(prompt->text);

	if (!prompt->label)
		return false;
	if (key == '\n' || key == KEY_ESCAPE)
		prompt->label = NULL;
	if (key == KEY_ESCAPE || key == KEY_CONTROL('u')) {
		prompt->text[0] = '\0';
	} else if (key == KEY_BACKSPACE) {
		*(g_utf8_find_prev_char(prompt->text, prompt->text + length) ?: prompt->text) =
			'\0';
	} else if (key >= ' ' && key <= UCHAR_MAX && length + 1 < sizeof(prompt->text)) {
		prompt->text[length] = (char)key;
		prompt->text[length + 1] = '\0';
	}
	return key <= UCHAR_MAX || key == KEY_BACKSPACE;
}

void prompt_draw(const struct prompt *prompt, struct pen *pen)
{
	pen_print(pen, STYLE_HEADING, " %s: ", prompt->label);
	pen_field(pen, STYLE_PLAIN, MIN(pen_measure(prompt->text), pen_room(pen) - 1), FIT_TAIL,
		  prompt->text);
	pen_put(pen, STYLE_CURSOR, " ");
	pen_put(pen, STYLE_FAINT, "   Enter accepts, Esc cancels");
}

bool filter_matches(const char *filter, const char *text)
{
	return text && strcasestr(text, filter);
}

static void draw_fitting_hints(struct pen *pen, const char *hints, int reserved,
			       const char *dead_keys)
{
	g_auto(GStrv) each = g_strsplit(hints, "|", -1);

	for (char **hint = each; *hint; hint++) {
		char *action = strchr(*hint, ' ');

		if (action == *hint + 1 && strchr(dead_keys, **hint))
			continue;
		if (pen_measure(*hint) + 2 > pen_room(pen) - reserved)
			break;
		*action++ = '\0';
		pen_print(pen, STYLE_HEADING, " %s", *hint);
		pen_print(pen, STYLE_PLAIN, " %s ", action);
	}
}

void hints_draw(struct pen *pen, const char *some, const char *always, const char *dead_keys)
{
	int reserved = pen_measure(always) + 2;

	for (const char *bar = always; (bar = strchr(bar, '|')); bar++)
		reserved++;
	draw_fitting_hints(pen, some, reserved, dead_keys);
	draw_fitting_hints(pen, always, 0, dead_keys);
}
