/* The names that a JIT compiler lists for its code in /tmp/perf-PID.map. */
#pragma once

#include "symbols/viewpoint.h"

struct perf_map;

/* Nothing read yet. */
struct perf_map *perf_map_new(void);

/* Accepts NULL. */
void perf_map_free(struct perf_map *map);

/* The name of the code at `address`, or NULL, after reading what has been appended. */
const char *perf_map_name(struct perf_map *map, const struct viewpoint *viewpoint, u64 address);
