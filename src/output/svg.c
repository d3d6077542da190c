/* A flame graph as a document of its own, under the verdict and the notices. */
#include <string.h>

#include "common/text.h"
#include "output/flame_svg.h"
#include "output/formats.h"
#include "output/markup.h"
#include "output/overview.h"

#define WIDTH 1200 /* pixels, where no window sets it */
#define COLUMNS 160
#define LINE_HEIGHT 20
#define MARGIN 14

struct heading {
	GString *markup;
	u32 bottom;
};

/* SVG does not wrap text. */
static void add_paragraph(struct heading *heading, const char *style, const char *raw)
{
	g_autofree char *text = text_printable(raw);

	for (const char *rest = text; *rest;) {
		size_t length = text_fitting(rest, COLUMNS);
		const char *space = rest[length] ? memrchr(rest, ' ', length) : NULL;
		g_autofree char *line =
			g_strndup(rest, space ? (size_t)(space + 1 - rest) : length);

		heading->bottom += LINE_HEIGHT;
		g_string_append_printf(heading->markup, "<text class=\"%s\" y=\"%u\">%s</text>\n",
				       style, heading->bottom, escaped(line));
		rest += strlen(line);
	}
}

void svg_write(FILE *out, const struct analysis *analysis, const struct output_options *options)
{
	struct flame *flame = flame_new(analysis, options->weight, NULL);
	const char *title = text_interned("%s: %s", analysis->profile->target,
					  flame_weight_title(options->weight));
	g_autoptr(GString) markup = g_string_new(NULL);
	g_autofree char *threads = threads_phrase(analysis);
	struct heading heading = { markup, MARGIN / 2 };

	add_paragraph(&heading, "title", title);
	add_paragraph(&heading, "verdict", analysis->verdict_text);
	add_paragraph(&heading, "remark",
		      text_interned("%s, for %s. Widths are thread-seconds, out of %s.", threads,
				    text_duration(analysis->window_ns).text,
				    flame->against_cpus ? "what all CPUs could have run"
							: "the threads' wall time"));
	for_each_pointer(const char, notice, analysis->notices)
		add_paragraph(&heading, "notice", notice);

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"sheet\" width=\"%u\" "
		"height=\"%u\">\n<title>%s</title>\n<style><![CDATA[\n%s]]></style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<svg x=\"1%%\" width=\"98%%\">\n%s",
		WIDTH, heading.bottom + flame_svg_height(flame) + 2 * MARGIN, escaped(title),
		flame_css, markup->str);
	flame_svg_write(out, flame, heading.bottom + MARGIN);
	fprintf(out, "</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_js);
	flame_free(flame);
}
