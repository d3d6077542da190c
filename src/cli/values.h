/* Reads values as people type them. Each exits with a usage error that names `option`. */
#pragma once

#include "common/base.h"

/* "10", "500ms", "1.5s", "2m", "1h30m" or "1:30". A bare number is in `bare_unit_ns`. */
u64 value_duration(const char *option, const char *text, u64 bare_unit_ns, bool zero_allowed);

u32 value_number(const char *option, const char *text, u32 least, u32 most);

/* "20" or "20%", as a fraction. */
double value_percent(const char *option, const char *text);

/* Adds ids, parted by commas or white space, to a GArray of pid_t that may have some already. */
void value_ids(const char *option, const char *text, GArray *ids);
