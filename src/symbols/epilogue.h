/* Unwind rules for machine code that has no table, such as musl, from how it would return. */
#pragma once

#include "symbols/cfi.h"

/*
 * The rule for a thread that goes on at the ELF address `next`, or NULL if no way from there to a
 * return can be followed. `after_call` says that `next` is a return address.
 */
struct cfi_rule *epilogue_rule(struct module *module, u64 next, bool after_call);
