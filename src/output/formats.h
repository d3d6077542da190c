/* The forms that an analysis can be written in. */
#pragma once

#include <stdio.h>

#include "analysis/flame.h"

struct output_options {
	bool colour;
	bool show_idle;
	enum flame_weight weight;
};

/* A failed write is left in the stream's error flag, for the caller to find. */
typedef void format_writer(FILE *out, const struct analysis *analysis,
			   const struct output_options *options);

struct format {
	const char *name;
	const char *extensions; /* that choose it, as in ".html .htm" */
	format_writer *write;
	bool binary; /* it is never written to a terminal */
};

format_writer text_write, json_write, folded_write, svg_write, html_write, pprof_write;

/* The first is the default; the last has no name. */
extern const struct format formats[];

/* The format that a file's extension chooses, or NULL. */
const struct format *format_of_file(const char *path);
