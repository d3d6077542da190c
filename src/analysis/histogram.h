/* Lengths of waits in bars with round edges, for drawing: 0, 1 us, 2 us, 5 us, 10 us and so on. */
#pragma once

#include "analysis/analysis.h"

/* Bar n runs from edge n to edge n + 1. */
u64 histogram_edge(int n);

/* Adds a finding's waits to `bars` counts, of which the last takes all that are longer too. */
void histogram_count(const struct finding *finding, double *counts, int bars);

/* Sets the first and last of `bars` counts that are above 0. Returns the greatest, or 0. */
double histogram_span(const double *counts, int bars, int *first, int *last);
