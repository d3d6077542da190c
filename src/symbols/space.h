/* The inside of a space, for the files that implement it. */
#pragma once

#include "symbols/files.h"
#include "symbols/perf_map.h"

struct space {
	struct files *files;
	struct viewpoint viewpoint;
	GArray *regions; /* sorted, and never overlapping */
	u32 mapped_count;
	GArray *modules;	   /* what space_modules() gave, or NULL */
	struct perf_map *perf_map; /* NULL until code without a file is met */
};

/* What is at an address of a process. */
struct code {
	struct module *module; /* NULL for anonymous memory */
	u64 address;	       /* in the module */
};

/* The space of `pid`, as /proc shows it now. */
struct space *space_read(struct files *files, pid_t pid);

/* Whether `address` is executable, and if so what is there. */
bool space_find(const struct space *space, u64 address, struct code *code);
