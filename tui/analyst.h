/*
 * Makes an analysis on another thread, so that keys are answered meanwhile. Until it is finished
 * the profile must not change, and nothing else may intern a stack or a cause.
 */
#pragma once

#include "analysis/analysis.h"

/* One at a time. It wakes terminal_wait() when it is done. */
void analyst_start(const struct profile *profile, const struct selection *selection);
bool analyst_is_busy(void);

/* Waits for the result. NULL if none was started, or it has been taken. */
struct analysis *analyst_finish(void);
