/*
 * Frames and stacks, as every stage passes them on. Both are interned for the life of the
 * program: they never change, and equal ones are the same pointer. So are their strings.
 */
#pragma once

#include "common/base.h"

enum frame_kind {
	FRAME_KERNEL,
	FRAME_NATIVE,
	FRAME_PYTHON,
	FRAME_PERL,
	FRAME_LUA,
	FRAME_GO,
	FRAME_KINDS
};

/* Whose code a frame is. This chooses a finding's site, and what a report folds away. */
enum frame_role {
	ROLE_APPLICATION,
	ROLE_LIBRARY, /* a standard library or an installed package */
	ROLE_RUNTIME, /* the kernel, libc, an interpreter, a language's scheduler */
	ROLE_MARKER,  /* not code: it names a failure, such as "[stack cut]" */
	FRAME_ROLES
};

/* Strings are the target's own bytes: possibly hostile, and NULL when unknown. */
struct frame {
	const char *function;
	const char *file;
	const char *module; /* the path of the ELF file */
	u64 offset;	    /* the address in the module when `function` is unknown, else 0 */
	u32 line;	    /* 0 when unknown */
	enum frame_kind kind;
	enum frame_role role;
	bool inlined;
	bool approximate; /* the line is only near the truth, as in a compiled trace */
};

struct stack {
	u32 depth;
	const struct frame *frames[]; /* innermost first */
};

/* The one copy of `frame`. Its strings need only last for the call. */
const struct frame *frame_intern(const struct frame *frame);

/* A frame that stands for a failure. `text` is bracketed: "[unreadable Python frame]". */
const struct frame *frame_marker(const char *text);

/* "kernel", "native", "python" and so on. */
const char *frame_kind_name(enum frame_kind kind);

/* "application", "library", "runtime" or "marker". */
const char *frame_role_name(enum frame_role role);

/* The function, or "module+0x1f40" when it is unknown. Interned, and not yet safe to print. */
const char *frame_name(const struct frame *frame);

/* The one copy of the stack made of these interned frames. */
const struct stack *stack_intern(const struct frame *const *frames, u32 depth);

/* Appends the frames of `stack` to an array of frames. */
void stack_append_to(const struct stack *stack, GPtrArray *frames);
