/* Writing a report, which `report` and `record --format` both do. */
#pragma once

#include "cli/options.h"
#include "cli/output_file.h"

/* As output_file_open(). Exits with a usage error if a binary format would reach a terminal. */
int result_open(struct output_file *file, const char *path, const struct format *format);

/* Analyses, writes and commits. Returns 0, or a negative errno after a message. */
int result_write(struct output_file *file, const struct options *options,
		 const struct profile *profile, const struct selection *selection);
