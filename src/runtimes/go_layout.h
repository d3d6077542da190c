/* Learns a Go runtime's layout from its own code and type descriptions, which stripping keeps. */
#pragma once

#include "runtimes/go_walk.h"
#include "runtimes/runtime.h"

/* Fills in `config` for a module that Go's linker made. It gives no notice. */
enum probe_result go_layout_read(const struct placed_module *placed, pid_t pid,
				 struct go_config *config);
