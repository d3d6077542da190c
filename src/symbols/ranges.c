#include "symbols/ranges.h"

/* How many small ranges, such as labels in assembly code, may hide the one around them. */
#define MAX_NESTED 16

GArray *ranges_new(void)
{
	return g_array_new(false, false, sizeof(struct range));
}

void ranges_add(GArray *ranges, u64 start, u64 end, u64 value)
{
	struct range range = { start, end, value };

	if (start < end)
		g_array_append_val(ranges, range);
}

static int compare_starts(gconstpointer left, gconstpointer right)
{
	const struct range *a = left, *b = right;

	return COMPARE_DOWN(b->start, a->start);
}

void ranges_sort(GArray *ranges)
{
	g_array_sort(ranges, compare_starts);
}

/* GLib's and libc's binary searches find only exact matches. */
guint count_starting_by(const GArray *array, size_t element_size, u64 address)
{
	guint low = 0, high = array->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (*(const u64 *)(const void *)(array->data + middle * element_size) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct range *ranges_find(const GArray *ranges, u64 address)
{
	guint count = count_starting_by(ranges, sizeof(struct range), address);

	for (guint back = 1; back <= MIN(count, MAX_NESTED); back++) {
		const struct range *range = &g_array_index(ranges, struct range, count - back);

		if (address < range->end)
			return range;
	}
	return NULL;
}
