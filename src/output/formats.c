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
