/* What reading a thread and reading a parked goroutine have in common. */
#pragma once

#include "runtimes/go_walk.h"
#include "runtimes/runtime.h"

/* The layout of a program whose runtime is Go and is ready. */
static inline const struct go_config *go_config_of(const struct program *program)
{
	return (const struct go_config *)program->config.data;
}

/* Starts a stack's registers at a position that the runtime saved. */
static inline struct registers go_registers_at(struct go_position saved)
{
	return (struct registers){ .value = { [REG_SP] = saved.sp, [REG_IP] = saved.pc - 1 } };
}

/*
 * Appends the frames of a goroutine's stack, with a marker if they stop short of its root, and
 * its physical frames to `native`.
 */
void go_append_stack(struct program *program, const struct user_stack *stack, GArray *native,
		     GPtrArray *frames);
