/* CPython's line tables, in their three formats. */
#pragma once

#include "common/base.h"

/*
 * The line of the instruction `offset` bytes into code of Python 3.`minor` that starts at
 * `first_line`. It is 0 if the instruction has no line, or the table ends too soon.
 */
u32 python_line(u32 minor, const GByteArray *table, u32 first_line, s32 offset);
