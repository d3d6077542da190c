/* The forms that a difference can be written in. */
#pragma once

#include <stdio.h>

#include "analysis/difference.h"

void diff_text_write(FILE *out, const struct difference *difference, bool colour);

/* `limit` is the greatest regression allowed, as a fraction, or NULL. */
void diff_json_write(FILE *out, const struct difference *difference, const double *limit);
