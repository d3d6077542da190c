/* DWARF expressions as unwind tables use them. libdw decodes them, but exports no evaluator. */
#pragma once

#include "symbols/symbols.h"

#include <elfutils/libdw.h>

struct expression_input {
	const struct user_stack *stack;
	const struct registers *registers;
	u64 cfa;
};

/* The number that an expression computes. */
bool expression_value(const Dwarf_Op *operations, size_t count,
		      const struct expression_input *input, u64 *value);

/* What is stored at the location that an expression describes. */
bool expression_contents(const Dwarf_Op *operations, size_t count,
			 const struct expression_input *input, u64 *value);
