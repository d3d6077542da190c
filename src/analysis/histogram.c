#include "analysis/histogram.h"

u64 histogram_edge(int n)
{
	static const u64 first[] = { 0, NS_PER_US, 2 * NS_PER_US, 5 * NS_PER_US };

	return n < (int)G_N_ELEMENTS(first) ? first[n] : 10 * histogram_edge(n - 3);
}

void histogram_count(const struct finding *finding, double *counts, int bars)
{
	int at = 0;

	for_each_item(struct histogram_bar, bar, finding->histogram) {
		/* By a bucket's top, so that a sleep of just over 20 ms is not counted under it. */
		while (at < bars - 1 && bucket_middle(bar->bucket) * 1.03 >= histogram_edge(at + 1))
			at++;
		counts[at] += bar->count;
	}
}

double histogram_span(const double *counts, int bars, int *first, int *last)
{
	double peak = 0;

	*first = bars;
	*last = 0;
	for (int n = 0; n < bars; n++) {
		if (counts[n] <= 0)
			continue;
		*first = MIN(*first, n);
		*last = n;
		peak = MAX(peak, counts[n]);
	}
	return peak;
}
