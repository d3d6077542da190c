/* What changed between two analyses. Rates are thread-seconds a second, so lengths may differ. */
#pragma once

#include "analysis/analysis.h"
#include "common/text.h"

/* Less than this rate, a hundredth of one thread, is noise. */
#define LEAST_RATE 0.01

enum change_kind {
	CHANGE_WENT,
	CHANGE_CAME,
	CHANGE_GREW,
	CHANGE_SHRANK,
	CHANGE_SAME, /* to within a tenth */
	CHANGE_KINDS
};

/* A wait in one analysis: a finding, or several at one site that differ in a port or the like. */
struct side {
	const struct finding *finding; /* the heaviest; NULL if the wait is not there */
	u64 total_ns;
	double count;
	double rate, waits_a_second, mean_ns;
};

struct change {
	enum change_kind kind;
	struct side before, after;
	double regression; /* how much worse it got, as a fraction; 0 if it did not */
};

struct difference {
	const struct analysis *before, *after;
	GArray *changes; /* the greatest first */
	/* All findings that hold a thread: docs/recordings.md says which count. */
	struct change total;
};

struct difference *difference_new(const struct analysis *before, const struct analysis *after);
void difference_free(struct difference *difference);

/* The change with the greatest regression, which may be the total. */
const struct change *difference_worst(const struct difference *difference);

/* The side that stands for a change: the later one if it is there. */
const struct side *change_side(const struct change *change);

/* "went", "came", "grew", "shrank" or "same". */
const char *change_name(enum change_kind kind);

/* "940 ms/s". */
struct figure rate_text(double rate);

/* The greatest change in one sentence, not yet safe to print. Free it. */
char *difference_summary(const struct difference *difference);

/* The same for why a change is a regression. */
char *regression_phrase(const struct difference *difference, const struct change *change);
