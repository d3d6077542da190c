/* The names of the kernel's functions. */
#pragma once

#include "common/frame.h"

struct kernel_names;

/* Reads a file in the format of /proc/kallsyms. Safe on any thread. */
struct kernel_names *kernel_names_read(const char *path);

/* Accepts NULL. */
void kernel_names_free(struct kernel_names *names);

/* Whether there are any: the kernel hides addresses from those without the privilege. */
bool kernel_names_known(const struct kernel_names *names);

/* The frame that holds `address`. Cached. */
const struct frame *kernel_names_frame(struct kernel_names *names, u64 address);
