/* What one parked goroutine waits for, from its stack. */
#pragma once

#include "runtimes/go.h"
#include "runtimes/goroutines.h"

/*
 * Fills in the stack, the kind and the thing waited for, of the goroutine whose runtime.g is at
 * `g`. False if it shows signs of having moved on.
 */
bool goroutine_describe_wait(struct program *program, u64 g, const struct user_stack *stack,
			     struct goroutine *goroutine);
