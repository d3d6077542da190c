/* What the tables of rules share. Private to src/classify. */
#pragma once

#include "classify/classify.h"
#include "common/syscalls.h"

#define CALL(kind) (1U << CALL_##kind)

struct facts {
	const struct wait *wait;
	const struct wait_record *record;
	const struct file_record *file; /* or NULL */
	enum call_kind call;
	u32 kernel_signs;
	bool writing;
	bool mid_request; /* a client's data came, nothing was sent back, and it waits again */
};

/* A resource in the making. Its group is the same unless that is filled in. */
struct resource {
	GString *name, *group;
};

typedef void resource_namer(const struct facts *facts, struct resource *resource);

/* What a rule concludes. The resource is either fixed or named by a function. */
struct conclusion {
	enum wait_class class;
	const char *action;
	const char *resource;
	resource_namer *name;
	enum idleness idleness;
	const char *reason;
};

#define AWAITS_WORK IDLE_PARKED, "waiting for work"
#define AWAITS_THREADS IDLE_JOINING, "waiting for its threads to end"

/* By system call, file type and waker. */
const struct conclusion *conclude_from_structure(const struct facts *facts);

/* By the functions on the stack, where structure cannot tell; or NULL. */
const struct conclusion *conclude_from_names(const struct facts *facts);

/* Whether a server has called this to answer a request. */
bool serves_request(const struct stack *stack);

enum kernel_sign {
	SIGN_FAULT = 1 << 0,
	SIGN_FILE_FAULT = 1 << 1,
	SIGN_RECLAIM = 1 << 2,
	SIGN_FIFO_OPEN = 1 << 3,
	SIGN_SLEEP = 1 << 4,
	SIGN_FUTEX = 1 << 5,
	SIGN_SPINLOCK = 1 << 6, /* on a real-time kernel those sleep */
	SIGN_NAMED = 1 << 7,	/* the kernel's frames have names at all */
};

u32 kernel_signs(const struct stack *stack);
