#include "output/formats.h"

const struct format formats[] = {
	{ "text", ".txt .text .log", text_write, false },
	{ "json", ".json", json_write, false },
	{ "folded", ".folded .collapsed", folded_write, false },
	{ "svg", ".svg", svg_write, false },
	{ "html", ".html .htm", html_write, false },
	{ "pprof", ".pprof .pprof.gz .pb .pb.gz", pprof_write, true },
	{ 0 },
};

const struct format *format_of_file(const char *path)
{
	g_autofree char *name = g_ascii_strdown(path, -1);

	for (const struct format *format = formats; format->name; format++) {
		g_auto(GStrv) extensions = g_strsplit(format->extensions, " ", -1);

		for (char **extension = extensions; *extension; extension++)
			if (g_str_has_suffix(name, *extension))
				return format;
	}
	return NULL;
}
