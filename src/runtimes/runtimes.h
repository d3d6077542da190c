/* Turns what was captured of a thread into one stack, with its language's frames in place. */
#pragma once

#include "runtimes/walk.h"
#include "symbols/symbols.h"

/* The program that one process runs, from an exec to the next, and the runtime found in it. */
struct program;

/* Where a program sends what others must know. It outlives every program. */
struct program_sink {
	/* The kernel's walkers are to use this config for `pid` from now on. */
	void (*configure)(void *context, pid_t pid, const struct walk_config *config);
	/* Something that the user should be told. Repeats are dropped by the receiver. */
	void (*notice)(void *context, const char *text);
	void *context;
};

/* A thread at one moment. */
struct thread_capture {
	pid_t tid;
	struct user_stack stack;
	const struct walk_result *walk; /* NULL if no walk was made */
	u64 futex;			/* the address that it waits on, or 0 */
	u64 blocked_ns, running_ns; /* what it stands for; waiting for a CPU counts as running */
};

/* What a runtime knows of a wait that the kernel cannot. Static strings, or NULL. */
struct runtime_hint {
	const char *lock; /* the wait is for this lock of the runtime's own: "the GIL" */
	const char *idle; /* the thread is parked or keeping house, and this is why */
};

/* `space` must outlive the program. */
struct program *program_new(const struct program_sink *sink, struct space *space, pid_t pid);

/* The program of a forked child. The kernel has given the child its parent's config. */
struct program *program_fork(const struct program *parent, struct space *space, pid_t pid);

void program_free(struct program *program);

/* Looks for a runtime. Called when mappings have changed, and some 20 times a second besides. */
void program_probe(struct program *program);

/* The runtime's name in list.h, or NULL. */
const char *program_runtime(const struct program *program);

/* Takes a blob that a walker in the kernel sent under the config numbered `serial`. */
void program_learn(struct program *program, u32 serial, const struct walk_blob *blob);

/* Walks a waiting thread from outside. NULL without a runtime; else valid until the next call. */
const struct walk_result *program_walk(struct program *program, pid_t tid,
				       const struct registers *registers);

/* Appends the thread's user frames, innermost first, to an array of interned frames. */
struct runtime_hint program_stack(struct program *program, const struct thread_capture *capture,
				  GPtrArray *frames);
