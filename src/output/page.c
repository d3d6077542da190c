#include "output/page.h"

#include <string.h>

#include "common/text.h"

static void put(struct page *page, enum ink ink, const char *text, size_t size)
{
	static const char *const codes[] = { NULL, "1", "2", "1;31", "1;32", "1;33", "36" };
	g_autofree char *part = g_strndup(text, size);

	if (page->colour && ink && size)
		fprintf(page->out, "\033[%sm%s\033[0m", codes[ink], part);
	else
		fputs(part, page->out);
	page->column += text_width(part);
}

static void wrap(struct page *page)
{
	fprintf(page->out, "\n%*s", (int)page->indent, "");
	page->column = page->indent;
}

static size_t room(const struct page *page)
{
	return PAGE_COLUMNS - MIN(page->column, PAGE_COLUMNS);
}

G_GNUC_PRINTF(1, 0) static char *printable(const char *format, va_list arguments)
{
	g_autofree char *raw = g_strdup_vprintf(format, arguments);

	return text_printable(raw);
}

void page_add(struct page *page, enum ink ink, const char *format, ...)
{
	g_autofree char *text = NULL;
	const char *rest;
	va_list arguments;

	va_start(arguments, format);
	text = printable(format, arguments);
	va_end(arguments);
	rest = text;
	for (size_t fits; rest[fits = text_fitting(rest, room(page))];) {
		const char *space = memrchr(rest, ' ', fits + 1);
		size_t size = space			    ? (size_t)(space - rest)
			      : page->column > page->indent ? 0
							    : fits;

		put(page, ink, rest, size);
		wrap(page);
		rest += size + strspn(rest + size, " ");
	}
	put(page, ink, rest, strlen(rest));
}

void page_add_elided(struct page *page, enum ink ink, const char *text)
{
	g_autofree char *elided = text_elided(text, room(page));

	page_add(page, ink, "%s", elided);
}

void page_add_whole(struct page *page, enum ink ink, const char *gap, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = printable(format, arguments);
	va_end(arguments);
	if (strlen(gap) + text_width(text) <= room(page))
		put(page, INK_PLAIN, gap, strlen(gap));
	else if (page->column > page->indent)
		wrap(page);
	page_add_elided(page, ink, text);
}

void page_label(struct page *page, const char *label)
{
	page_add(page, INK_FAINT, "   %-6s ", label);
	page->indent = page->column;
}

void page_end_line(struct page *page)
{
	fputc('\n', page->out);
	page->column = page->indent = 0;
}
