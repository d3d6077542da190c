/* Follows executable mappings and execs on the whole machine, through perf's records. */
#pragma once

#include "bpf/records.h"
#include "symbols/symbols.h"

struct mappings;

/* RECORD_MAPPING. Its `mapping.path` is not set: the path follows. */
struct mapping_record {
	struct record_header header;
	struct mapping mapping;
	char path[];
};

/* `deliver` gets RECORD_MAPPING and RECORD_UNMAP_ALL records to keep. NULL sets errno. */
struct mappings *mappings_open(int events_map, void (*deliver)(void *context, void *record),
			       void *context);
void mappings_close(struct mappings *mappings);

/* The descriptor of each buffer, which wakes a poll as it fills; negative past the last. */
int mappings_fd(const struct mappings *mappings, int index);

/* Delivers what has arrived, and returns how many records have been lost so far. */
u64 mappings_drain(struct mappings *mappings);
