/* Tells the places in a program apart for sampling, at a small part of the cost of a stack. */
#pragma once

#include "bpf/x86_64.h"

/* Enough to reach past libc's frames. */
#define TOP_WORDS 48

struct stack_top {
	__u64 words[TOP_WORDS];
};

SCRATCH(stack_tops, struct stack_top, 1);

/* A digest of the addresses in the program's own code that lie on top of the stack. */
__noinline __u64 return_addresses(__u64 sp, __u64 code, __u64 code_size)
{
	struct stack_top *top = scratch(&stack_tops, 0);
	__u64 digest = 0;

	if (!top || bpf_probe_read_user(top, sizeof(*top), (void *)sp))
		return 0;
	for (int i = 0; i < TOP_WORDS; i++) {
		__u64 offset = top->words[i] - code;
		/* Without a branch, as each would double the verifier's work. */
		__s64 below = (__s64)((offset - code_size) & ~offset);

		barrier_var(below);
		digest = digest * 33 + (offset & below >> 63);
	}
	return digest;
}

static __always_inline __u64 trail_follow(const struct walk_trail *trail)
{
	__u64 at = trail->start, digest = 0;

	for (int hop = 0; hop < WALK_TRAIL_HOPS && hop < trail->hops; hop++) {
		bpf_probe_read_user(&at, sizeof(at), (void *)(at + trail->offsets[hop]));
		digest = walk_mix(digest, at);
	}
	return digest;
}

/* Of the current thread. */
static __always_inline __u64 place_of(const struct thread_state *state, struct task_struct *task)
{
	struct mm_struct *memory = task->mm;

	if (state->trail.hops)
		return trail_follow(&state->trail);
	return return_addresses(regs_of(task)->sp, memory->start_code,
				memory->end_code - memory->start_code);
}
