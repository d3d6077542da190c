/* Reading another process's memory, which neither stops nor disturbs it. */
#pragma once

#include "common/base.h"

/* Whether all `size` bytes at `address` in process `pid` were read. */
bool memory_read(pid_t pid, u64 address, void *to, size_t size);
