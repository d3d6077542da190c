/* What `report` shares with `record`. */
#pragma once

#include "cli/options.h"
#include "cli/output_file.h"

/* Analyses, writes and commits. Returns 0, or a negative errno after a message. */
int write_report(struct output_file *file, struct options *options, const struct profile *profile,
		 const struct selection *selection);
