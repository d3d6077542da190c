#include "common/memory.h"

#include <sys/uio.h>

bool memory_read(pid_t pid, u64 address, void *to, size_t size)
{
	struct iovec local = { to, size }, remote = { GSIZE_TO_POINTER(address), size };

	return process_vm_readv(pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}
