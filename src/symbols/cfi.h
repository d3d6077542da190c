/* Call-frame information: the rule at one address for finding the caller's registers. */
#pragma once

#include "symbols/image.h"
#include "symbols/symbols.h"

#include <elfutils/libdw.h>

struct cfi_rule;

/* How one step up a stack went. */
enum step {
	STEP_CALLER,	  /* REG_IP is now a return address */
	STEP_INTERRUPTED, /* a signal frame was left: REG_IP is the next instruction to run */
	STEP_ROOT,
	STEP_UNREADABLE, /* it needs memory that the copy of the stack lacks */
	STEP_UNKNOWN,
};

/* The .eh_frame of `image`, for dwarf_cfi_end(); or NULL. */
Dwarf_CFI *cfi_table_open(struct image *image);

/* The rule at an ELF address, or NULL. `table` may be NULL, and must outlive the rule. */
struct cfi_rule *cfi_rule_new(Dwarf_CFI *table, u64 address);

/* A rule whose frame address (the caller's stack pointer) is a register plus an offset. */
struct cfi_rule *cfi_rule_plain(enum register_number base, s32 offset);

/* Adds that a register is saved at `offset` from the frame address. False if there is no room. */
bool cfi_rule_save(struct cfi_rule *rule, enum register_number number, s32 offset);

/* Accepts NULL. */
void cfi_rule_free(struct cfi_rule *rule);

/* Turns `registers` into the caller's. They are spoilt if it fails. */
enum step cfi_rule_step(const struct cfi_rule *rule, const struct user_stack *stack,
			struct registers *registers);
