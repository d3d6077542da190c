/* The system calls that wait: where each names its object, and what it waits for. */
#pragma once

#include "bpf/records.h"
#include "common/base.h"

enum call_kind {
	CALL_OTHER,
	CALL_READ, /* the descriptor's type gives the class, for this and the next three */
	CALL_WRITE,
	CALL_CONNECT,
	CALL_POLL,
	CALL_ACCEPT,
	CALL_FILE,
	CALL_FILE_LOCK,
	CALL_WAIT_CHILD,
	CALL_SPAWN,
	CALL_SLEEP,
	CALL_FUTEX,
	CALL_SEMAPHORE,
	CALL_QUEUE,
	CALL_SIGNAL,
	CALL_MEMORY,
	CALL_YIELD,
};

struct syscall {
	const char *name;
	enum operand operand;
	enum call_kind kind;
};

/* Never NULL: a call that the table lacks has no name. */
const struct syscall *syscall_numbered(long number);
