/*
 * An analysis as a tree of stacks, for every flame graph. A path runs: root, section, process
 * name, thread name (if it differs), frames from the outermost, and a leaf for the cause.
 */
#pragma once

#include "analysis/analysis.h"

enum flame_weight {
	WEIGHT_OFF_CPU,
	WEIGHT_ON_CPU,
	WEIGHT_WALL,
	WEIGHT_COUNT
};

enum flame_kind {
	FLAME_ROOT,
	FLAME_SECTION, /* the time that matters, then the time that is idle */
	FLAME_PROCESS,
	FLAME_THREAD,
	FLAME_FRAME,
	FLAME_CAUSE, /* "[pipe: sh -c date]": every leaf is one */
};

struct flame_node {
	const char *name; /* interned, and hostile: with `kind`, it is unique among siblings */
	const struct flame_node *parent;
	struct flame_node *children; /* by name, so that they keep their places as time passes */
	u32 child_count;
	u32 depth;  /* 0 for a root */
	u32 height; /* the levels in its subtree: 1 for a leaf */
	enum flame_kind kind;
	enum wait_class class; /* that has most of its time */
	bool idle;
	u64 start_ns;	  /* its left edge, from the root's */
	u64 total_ns;	  /* the sum of its children's, except in flame->root */
	u64 estimated_ns; /* a part of total_ns */
	/* The greatest portion in it, which has a cause and a finding; NULL in an empty root. */
	const struct portion *heaviest;
	const struct frame *frame; /* for FLAME_FRAME, as that portion has it; else NULL */
};

/* It points into the analysis, so free it first. */
struct flame {
	/*
	 * As wide as the threads' wall time, or as CPUs times the window for the whole machine's
	 * on-CPU time. What the weight leaves out is the space that its children do not fill.
	 */
	struct flame_node root;
	/* Waits that held no thread, on a scale of their own. It has no sections, and may be empty.
	 */
	struct flame_node asynchronous;
	u64 weighed_ns;	   /* the sum of the root's children */
	bool against_cpus; /* the root is as wide as all CPUs */
};

/* `hidden` says which frames to leave out, as frame_is_folded() does. NULL keeps them all. */
struct flame *flame_new(const struct analysis *analysis, enum flame_weight weight,
			bool (*hidden)(const struct frame *frame));
void flame_free(struct flame *flame);

/* "off-cpu", "on-cpu" or "wall". */
const char *flame_weight_name(enum flame_weight weight);

/* "off-CPU time" and so on. */
const char *flame_weight_title(enum flame_weight weight);

/* "[pipe: sh -c date]". Interned. */
const char *flame_cause_name(const struct cause *cause);
