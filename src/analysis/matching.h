/* Which finding of one run is which of another, when ports, pids and line numbers have moved. */
#pragma once

#include "analysis/difference.h"

/* A change for every wait of either analysis, with only its sides' findings and sums set. */
GArray *findings_match(const struct analysis *before, const struct analysis *after);
