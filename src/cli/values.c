#include "cli/values.h"

#include <string.h>

#include "common/message.h"

#define MOST_DAYS 365
#define NS_PER_DAY (NS_PER_S * 24 * 60 * 60)
#define HIGHEST_PID (4 << 20)

static double unit_ns(const char *name)
{
	static const struct {
		const char *const names[6];
		u64 ns;
	} units[] = {
		{ { "us", "\xc2\xb5s" }, NS_PER_US },
		{ { "ms", "msec" }, NS_PER_MS },
		{ { "s", "sec", "secs", "second", "seconds" }, NS_PER_S },
		{ { "m", "min", "mins", "minute", "minutes" }, 60 * NS_PER_S },
		{ { "h", "hr", "hour", "hours" }, NS_PER_DAY / 24 },
		{ { "d", "day", "days" }, NS_PER_DAY },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
		if (g_strv_contains(units[i].names, name))
			return (double)units[i].ns;
	return 0;
}

/* Negative if the text is no duration. */
static double duration_ns(const char *text, u64 bare_unit_ns)
{
	const char *at = text + strspn(text, " +");
	double total = *at ? 0 : -1;

	while (*at) {
		g_autofree char *digits = g_strndup(at, strspn(at, "0123456789."));
		const char *name = at + strlen(digits);
		size_t name_size = strcspn(name, "0123456789.");
		g_autofree char *unit = g_strstrip(g_ascii_strdown(name, (gssize)name_size));
		double scale = *unit || total > 0 ? unit_ns(unit) : (double)bare_unit_ns;
		char *end;
		double number = g_ascii_strtod(digits, &end);

		if (end == digits || *end || !scale)
			return -1;
		total += number * scale;
		at = name + name_size;
	}
	return total;
}

/* "1:05" or "2:01:05", as top shows times. Negative if the text is neither. */
static double moment_ns(const char *text)
{
	g_auto(GStrv) parts = g_strsplit(text, ":", -1);
	double seconds = 0;

	if (!g_regex_match_simple("^\\d+(:[0-5]\\d){1,2}(\\.\\d+)?$", text, G_REGEX_RAW, 0))
		return -1;
	for (char **part = parts; *part; part++)
		seconds = 60 * seconds + g_ascii_strtod(*part, NULL);
	return seconds * NS_PER_S;
}

u64 value_duration(const char *option, const char *text, u64 bare_unit_ns, bool zero_allowed)
{
	double ns = strchr(text, ':') ? moment_ns(text) : duration_ns(text, bare_unit_ns);

	if (ns < 0 || (ns < NS_PER_US && !zero_allowed))
		usage_error(
			"%s '%s' is not a length of time%s; write one such as 500ms, 1.5s or 2m",
			option, text, ns < 0 ? "" : " above zero");
	if (ns > (double)(MOST_DAYS * NS_PER_DAY))
		usage_error("%s '%s' is too long; the most is %d days", option, text, MOST_DAYS);
	return (u64)(ns + 0.5);
}

u32 value_number(const char *option, const char *text, u32 least, u32 most)
{
	g_autofree char *digits = g_strstrip(g_strdup(text));
	guint64 number;

	if (!g_ascii_string_to_unsigned(digits, 10, least, most, &number, NULL))
		usage_error("%s '%s' is out of range; give a whole number from %u to %u", option,
			    text, least, most);
	return number;
}

double value_percent(const char *option, const char *text)
{
	char *end;
	double percent = g_ascii_strtod(text, &end);

	if (end == text || end[strspn(end, " %")] || !(percent >= 0 && percent <= G_MAXINT))
		usage_error("%s '%s' is not a percentage; write one such as 20", option, text);
	return percent / 100;
}

void value_ids(const char *option, const char *text, GArray *ids)
{
	g_auto(GStrv) words = g_strsplit_set(text, ", \t\r\n", -1);
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	bool any = false;

	for_each_item(pid_t, id, ids)
		g_hash_table_add(seen, GINT_TO_POINTER(*id));
	for (char **word = words; *word; word++) {
		guint64 id;

		if (!**word)
			continue;
		if (!g_ascii_string_to_unsigned(*word, 10, 1, HIGHEST_PID, &id, NULL))
			usage_error(
				"%s '%s' is not an id; give a number from `ps`, or a name with -n",
				option, *word);
		if (g_hash_table_add(seen, GINT_TO_POINTER(id)))
			g_array_append_vals(ids, &(pid_t){ (pid_t)id }, 1);
		any = true;
	}
	if (!any)
		usage_error("%s was given no id; if it came from pgrep, nothing matched", option);
}
