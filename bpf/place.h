/* Tells the places in a program apart for sampling, at a small part of the cost of a stack. */
#pragma once

#include "bpf/x86_64.h"

/* Enough to reach past the frames of libc, and of most of a language's libraries. */
#define TOP_WORDS 48
#define TOP_FRAMES 10

struct stack_top {
	__u64 words[TOP_WORDS];
};

SCRATCH(stack_tops, struct stack_top, 1);

/* Of the addresses in the program's own code that lie on top of the stack. */
static __always_inline __u64 returns_digest(struct stack_top *top, struct task_struct *task)
{
	__u64 code = task->mm->start_code, code_size = task->mm->end_code - code, digest = 0;

	bpf_probe_read_user(top, sizeof(*top), (void *)regs_of(task)->sp);
	for (int i = 0; i < TOP_WORDS; i++) {
		__u64 offset = top->words[i] - code;
		/* Without a branch, as each would double the verifier's work. */
		__s64 below = (__s64)((offset - code_size) & ~offset);

		barrier_var(below);
		digest = digest * 33 + (offset & below >> 63);
	}
	return digest;
}

static __always_inline __u64 trail_digest(struct stack_top *top, const struct walk_trail *trail)
{
	__u64 at = trail->start, digest = 0;

	for (int hop = 0; hop < WALK_TRAIL_HOPS && hop < trail->hops; hop++)
		bpf_probe_read_user(&at, sizeof(at), (void *)(at + trail->offsets[hop]));
	if (!trail->frame_size)
		return at;
#pragma unroll
	for (int i = 0; i < TOP_FRAMES; i++) {
		if (!at)
			break;
		bpf_probe_read_user(top, trail->frame_size, (void *)at);
		digest = walk_mix(digest, top->words[trail->code / 8]);
		digest = walk_mix(digest, (__u32)top->words[trail->position / 8]);
		at = top->words[trail->caller / 8];
	}
	return digest;
}

/* Where the current thread is. It is the same for threads that do the same. */
__noinline __u64 place_digest(const struct walk_trail *trail)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct stack_top *top = scratch(&stack_tops, 0);

	if (!trail || !top)
		return 0;
	return walk_mix(walk_mix(0, shared_call_digest(task)),
			trail->start ? trail_digest(top, trail) : returns_digest(top, task));
}
