/* Errors for the user: one line, with the object, the cause and the remedy. */
#pragma once

#include "common/base.h"

#define EXIT_USAGE 2

/* Prints "offcpu: ..." on stderr as safe text, and returns `error` (an errno) made negative. */
int fail(int error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The same line, for something that is no failure. */
void tell(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The same line, for a mistake on the command line. Exits with EXIT_USAGE. */
G_GNUC_NORETURN void usage_error(const char *format, ...) G_GNUC_PRINTF(1, 2);
