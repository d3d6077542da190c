/* A recording named on the command line, and the stretch of it that was asked for. */
#pragma once

#include "cli/options.h"

/*
 * Loads the recording at `path`, and selects the stretch that --from and --to ask for.
 * NULL after a message. Exits with a usage error if the recording does not hold that stretch.
 */
struct profile *input_load(const char *path, const struct options *options,
			   struct selection *selection);
