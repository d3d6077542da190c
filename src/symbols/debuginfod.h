/*
 * Downloading debug files, if the user asks. elfutils' own client does it in another process, which
 * can be stopped at a deadline and keeps TLS and HTTP out of ours.
 */
#pragma once

#include "common/base.h"

/* Allows downloads that take `limit_ns` in all. Returns 0, or an error after a message. */
int debuginfod_allow(u64 limit_ns);

/* The path of the debug file with this hexadecimal build ID, to be freed; or NULL. */
char *debuginfod_fetch(const char *build_id);

/* Whether a download was cut short or left out for lack of time. */
bool debuginfod_ran_out(void);
