/* Reads a Go program's parked goroutines, which hold no thread, while the program runs on. */
#pragma once

#include "runtimes/runtimes.h"

struct goroutines; /* a reader for one program, which remembers the waits that it has seen */

enum goroutine_kind {
	GOROUTINE_RUNNING,  /* or in a system call: its thread accounts for the time */
	GOROUTINE_RUNNABLE, /* waiting for a thread */
	GOROUTINE_NETWORK,  /* in the poller, which serves pipes too */
	GOROUTINE_CHANNEL,
	GOROUTINE_SELECT,
	GOROUTINE_MUTEX,
	GOROUTINE_WAIT_GROUP,
	GOROUTINE_SLEEP,
	GOROUTINE_COND,
	GOROUTINE_OTHER,
};

/* One goroutine at one moment. For the first two kinds, only `id` and `kind` say anything. */
struct goroutine {
	u64 id;
	const struct stack *stack;
	u64 mutex;	/* its address, which readers and writers of an RWMutex share; else 0 */
	u64 connection; /* net/http's, which a caller and the goroutine that reads it share; or 0 */
	enum goroutine_kind kind;
	int descriptor; /* of a network wait; else -1 */
	bool writing;	/* a network wait to write or connect, not to read */
	bool accepting;
	bool of_runtime; /* one of the runtime's own, running none of the program's code */
	/*
	 * It has not run since it was last read. Go counts a goroutine's turns modulo 256, so one
	 * that has run, and is parked at the same depth, is taken for unmoved once in 256 times.
	 */
	bool same_wait;
	/* It is known to have begun this wait since it was last read, or since the last sample. */
	bool has_moved;
};

/* NULL unless the program's runtime is a known Go, which a later probe may still find. */
struct goroutines *goroutines_open(struct program *program);

void goroutines_free(struct goroutines *goroutines);

/*
 * Appends to a GArray of struct goroutine. Go keeps `*total` goroutines, finished ones among them.
 * All are looked at, or `most` drawn uniformly, so each result stands for MAX(1, *total / most).
 * Finished ones are left out, and one that woke while it was read is given as runnable. False if
 * the process cannot be read.
 */
bool goroutines_sample(struct goroutines *goroutines, u32 most, GArray *out, u32 *total);
