/* Checks what the user asked to trace, before anything is loaded. */
#pragma once

#include "capture/options.h"

/* Finds what a name stands for, and checks ids. Returns 0, or a negative errno after a message. */
int target_resolve(struct target *target);

/* "nginx: worker process (10146)". Interned. */
const char *target_title(const struct target *target);

/* "pid 4312", as the object of a message. Interned. */
const char *target_phrase(const struct target *target);
