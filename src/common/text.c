#include "common/text.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Unicode's own line and paragraph separators, at which some readers split lines. */
static bool is_line_break(gunichar character)
{
	return character == 0x2028 || character == 0x2029;
}

char *text_printable(const char *raw)
{
	g_autofree char *valid = g_utf8_make_valid(raw, -1);
	GString *safe = g_string_new(NULL);

	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);

		if (character == '\n')
			g_string_append(safe, "\\n");
		else if (character == '\t')
			g_string_append_c(safe, ' ');
		else if (g_unichar_isprint(character) && !is_line_break(character))
			g_string_append_unichar(safe, character);
		else
			g_string_append_printf(safe, character < 0x100 ? "\\x%02x" : "\\u%04x",
					       character);
	}
	return g_string_free(safe, FALSE);
}

static size_t width_at(const char *at)
{
	gunichar character = g_utf8_get_char(at);

	return g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
}

size_t text_width(const char *text)
{
	size_t width = 0;

	for (const char *at = text; *at; at = g_utf8_next_char(at))
		width += width_at(at);
	return width;
}

size_t text_fitting(const char *text, size_t columns)
{
	const char *at = text;

	for (size_t used = 0; *at && (used += width_at(at)) <= columns;)
		at = g_utf8_next_char(at);
	return at - text;
}

const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}

const char *text_interned(const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return intern(text);
}

const char *text_typed(const char *path)
{
	g_autofree char *quoted = g_shell_quote(path);

	return intern(strpbrk(path, " \t\n;|&<>()'\"`\\$*?[#") ? quoted : path);
}

struct figure text_duration(u64 ns)
{
	static const struct {
		double below, unit;
		int decimals;
		const char *name;
	} scales[] = {
		{ 999.5, 1, 0, "ns" },	   { 99.5e3, 1e3, 0, "us" }, { 9.95e6, 1e6, 1, "ms" },
		{ 999.5e6, 1e6, 0, "ms" }, { 9.995e9, 1e9, 2, "s" }, { 99.95e9, 1e9, 1, "s" },
		{ INFINITY, 1e9, 0, "s" },
	};
	struct figure figure;
	size_t i = 0;

	while ((double)ns >= scales[i].below)
		i++;
	snprintf(figure.text, sizeof(figure.text), "%.*f %s", scales[i].decimals,
		 (double)ns / scales[i].unit, scales[i].name);
	return figure;
}

struct figure text_moment(u64 ns)
{
	u32 seconds = ns / NS_PER_S, minutes = seconds / 60;
	struct figure figure;

	if (minutes >= 60)
		snprintf(figure.text, sizeof(figure.text), "%u:%02u:%02u", minutes / 60,
			 minutes % 60, seconds % 60);
	else
		snprintf(figure.text, sizeof(figure.text), "%u:%02u", minutes, seconds % 60);
	return figure;
}

struct figure text_percent(double fraction)
{
	struct figure figure = { "<1%" };

	if (fraction <= 0 || fraction >= 0.005)
		snprintf(figure.text, sizeof(figure.text), "%.0f%%", MAX(fraction, 0) * 100);
	return figure;
}

struct figure text_count(double count)
{
	g_autoptr(GString) digits = g_string_new(NULL);
	struct figure figure;

	g_string_printf(digits, "%.0f", count);
	for (gssize at = (gssize)digits->len - 3; at > 0; at -= 3)
		g_string_insert_c(digits, at, ',');
	g_strlcpy(figure.text, digits->str, sizeof(figure.text));
	return figure;
}

const char *text_plural(double count)
{
	return lround(count) == 1 ? "" : "s";
}

char *text_elided(const char *raw, size_t columns)
{
	g_autofree char *text = text_printable(raw);
	size_t width = text_width(text), room = MAX(columns, 5) - strlen("...");

	if (width <= columns)
		return g_steal_pointer(&text);
	/* One column more is skipped, in case a wide character lies across the cut. */
	return g_strdup_printf("%.*s...%s", (int)text_fitting(text, room / 2), text,
			       text + text_fitting(text, width - (room - room / 2) + 1));
}

bool text_matches_any(const char *const *globs, const char *text)
{
	for (; text && *globs; globs++)
		if (!fnmatch(*globs, text, 0))
			return true;
	return false;
}
