#include "common/memory.h"

#include <limits.h>
#include <string.h>

bool memory_read(pid_t pid, u64 address, void *to, size_t size)
{
	struct iovec local = { to, size }, remote = { GSIZE_TO_POINTER(address), size };

	return process_vm_readv(pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

void memory_gather(pid_t pid, const struct iovec *pieces, size_t count, void *to)
{
	const struct iovec *end = pieces + count;
	u8 *next = to;

	while (pieces < end) {
		const struct iovec *last = pieces + MIN(end - pieces, IOV_MAX);
		struct iovec local = { next, 0 };
		ssize_t result;
		size_t done;

		for (const struct iovec *piece = pieces; piece < last; piece++)
			local.iov_len += piece->iov_len;
		result = process_vm_readv(pid, &local, 1, pieces, last - pieces, 0);
		for (done = MAX(result, 0); pieces < last && done >= pieces->iov_len; pieces++) {
			done -= pieces->iov_len;
			next += pieces->iov_len;
		}
		/* The kernel stops at the first page that it cannot read. */
		if (pieces < last) {
			memset(next + done, 0, pieces->iov_len - done);
			next += pieces++->iov_len;
		}
	}
}
