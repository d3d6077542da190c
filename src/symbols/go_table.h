/* The function table that Go's linker leaves in every program, for Go 1.19 to 1.26. */
#pragma once

#include "common/frame.h"

struct Elf;
struct go_table;

/* Where a function's return address is, at one of its instructions. */
enum go_return {
	GO_RETURN_NONE,		 /* it is the root of a stack */
	GO_RETURN_ABOVE_FRAME,	 /* at the stack pointer plus `frame_size` */
	GO_RETURN_FRAME_POINTER, /* just above the frame pointer, perhaps on another stack */
	GO_RETURN_R12,		 /* it has been popped, as around vfork */
};

struct go_rule {
	enum go_return where;
	u32 frame_size; /* if not 0, the frame's last word is the caller's frame pointer */
	bool injected;	/* a signal faked the call, so the return address follows no call */
};

/* NULL if `elf` has no table in a known format. `elf` must outlive the table. */
struct go_table *go_table_open(struct Elf *elf);

void go_table_free(struct go_table *table);

/* How to unwind at an ELF address. False if no Go function is there. */
bool go_table_rule(const struct go_table *table, u64 address, struct go_rule *rule);

/*
 * The frames at an ELF address, inlined calls first, or NULL if no Go function is there. The
 * compiler's wrappers are left out, as Go's tracebacks leave them, so the stack can be empty.
 */
const struct stack *go_table_frames(const struct go_table *table, u64 address, const char *module);

/* The ELF address and size of the function with this name. It searches the whole table. */
bool go_table_find(const struct go_table *table, const char *name, u64 *address, u64 *size);
