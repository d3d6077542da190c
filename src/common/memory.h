/* Reading another process's memory, which neither stops nor disturbs it. */
#pragma once

#include "common/base.h"

#include <sys/uio.h>

/* Whether all `size` bytes at `address` in process `pid` were read. */
bool memory_read(pid_t pid, u64 address, void *to, size_t size);

/* A part of another process's memory, for memory_gather(). */
static inline struct iovec memory_piece(u64 address, size_t size)
{
	return (struct iovec){ GSIZE_TO_POINTER(address), size };
}

/* Reads pieces one after another into `to`, in few calls. What cannot be read becomes zeros. */
void memory_gather(pid_t pid, const struct iovec *pieces, size_t count, void *to);
