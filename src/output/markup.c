#include "output/markup.h"

#include "common/text.h"

/* Defines `name` as a string that holds a file. The Makefile knows which object depends on them. */
#define EMBED(name, path)                                                             \
	__asm__(".pushsection .rodata\n.globl " #name "\n" #name ":\n.incbin \"" path \
		"\"\n.byte 0\n.popsection")

EMBED(flame_css, "src/output/web/flame.css");
EMBED(flame_js, "src/output/web/flame.js");
EMBED(report_css, "src/output/web/report.css");

const char *escaped(const char *raw)
{
	/* XML forbids control characters even as references, so they must go first. */
	g_autofree char *printable = text_printable(raw ?: "");
	g_autofree char *markup = g_markup_escape_text(printable, -1);

	return intern(markup);
}

const char *escaped_prose(const char *raw)
{
	g_autoptr(GRegex) quoted = g_regex_new("`([^`]+)`", 0, 0, NULL);
	g_autofree char *markup =
		g_regex_replace(quoted, escaped(raw), -1, 0, "<code>\\1</code>", 0, NULL);

	return intern(markup);
}

const char *escaped_percent(double fraction)
{
	return escaped(text_percent(fraction).text);
}

const char *class_title(enum wait_class class)
{
	static const char *const titles[CLASS_COUNT] = {
		[CLASS_NETWORK] = "Network",
		[CLASS_CHILD] = "Child process",
		[CLASS_PIPE] = "Pipe",
		[CLASS_FILE] = "File",
		[CLASS_RUNQUEUE] = "Waiting for a CPU",
		[CLASS_THROTTLED] = "CPU limit",
		[CLASS_LOCK] = "Lock",
		[CLASS_SLEEP] = "Sleep",
		[CLASS_MEMORY] = "Memory",
		[CLASS_STOPPED] = "Stopped",
		[CLASS_OTHER] = "Other",
		[CLASS_ON_CPU] = "On CPU",
	};

	return titles[class];
}
