#include "common/clock.h"

#include <string.h>

/* How far a time namespace has set this process's monotonic clock ahead of the kernel's. */
static s64 offset_ns;

__attribute__((constructor)) static void read_offset(void)
{
	g_autofree char *offsets = NULL;
	char *at;

	if (!g_file_get_contents("/proc/self/timens_offsets", &offsets, NULL, NULL) ||
	    !g_str_has_prefix(offsets, "monotonic"))
		return;
	offset_ns = g_ascii_strtoll(offsets + strlen("monotonic"), &at, 10) * (s64)NS_PER_S;
	offset_ns += g_ascii_strtoll(at, NULL, 10);
}

u64 clock_now(void)
{
	return clock_ns(CLOCK_MONOTONIC) - offset_ns;
}
