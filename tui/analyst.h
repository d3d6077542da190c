/*
 * Does the slow work on another thread, so that keys are answered meanwhile. Until it is finished
 * the profile must not change, and nothing else may intern a stack or a cause.
 */
#pragma once

#include "analysis/flame.h"

/* What a flame graph measures: a weight, or one of these. */
#define MEASURE_BY_VERDICT (-1)
#define MEASURE_ASYNCHRONOUS WEIGHT_COUNT

/* What is asked for, and then the results. */
struct study {
	const struct profile *profile;
	struct selection selection;
	u64 length_ns; /* of the window that chose the selection */
	bool with_flame, unfolded;
	int measure;

	struct analysis *analysis; /* made unless it is given */
	struct flame *flame;
};

/* The study's measure, with MEASURE_BY_VERDICT settled by its analysis. */
int study_measure(const struct study *study);

/* One at a time. It wakes terminal_wait() when it is done. */
void analyst_start(const struct study *study);

/* Whether a study has been started and not taken; and whether that is still being made. */
bool analyst_has_study(void);
bool analyst_is_busy(void);

#define FOR_EVER_NS UINT64_MAX

/* Waits this long for the study. False if it is not done by then, or there is none. */
bool analyst_take(struct study *study, u64 patience_ns);
