#include "symbols/expression.h"

#include <dwarf.h>

#define MAX_OPERANDS 16

static bool read_register(const struct expression_input *input, u64 number, u64 offset, u64 *value)
{
	if (number >= REGISTER_COUNT)
		return false;
	*value = input->registers->value[number] + offset;
	return true;
}

static bool apply_nullary(const Dwarf_Op *operation, const struct expression_input *input,
			  u64 *value)
{
	switch (operation->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		*value = operation->atom - DW_OP_lit0;
		return true;
	case DW_OP_const1u ... DW_OP_consts:
		*value = operation->number;
		return true;
	case DW_OP_breg0 ... DW_OP_breg31:
		return read_register(input, operation->atom - DW_OP_breg0, operation->number,
				     value);
	case DW_OP_bregx:
		return read_register(input, operation->number, operation->number2, value);
	case DW_OP_call_frame_cfa:
		*value = input->cfa;
		return true;
	default:
		return false;
	}
}

static bool apply_unary(const Dwarf_Op *operation, const struct expression_input *input, u64 *top)
{
	if (operation->atom == DW_OP_plus_uconst) {
		*top += operation->number;
		return true;
	}
	return operation->atom == DW_OP_deref && user_stack_read(input->stack, *top, top);
}

static bool apply_binary(u8 atom, u64 *left, u64 right)
{
	switch (atom) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left = right < 64 ? *left << right : 0;
		return true;
	case DW_OP_ge:
		*left = (s64)*left >= (s64)right;
		return true;
	case DW_OP_drop:
		return true;
	default:
		return false;
	}
}

bool expression_value(const Dwarf_Op *operations, size_t count,
		      const struct expression_input *input, u64 *value)
{
	u64 operands[MAX_OPERANDS];
	size_t depth = 0;

	for (size_t i = 0; i < count; i++) {
		const Dwarf_Op *operation = &operations[i];

		if (depth < MAX_OPERANDS && apply_nullary(operation, input, &operands[depth]))
			depth++;
		else if (depth >= 2 &&
			 apply_binary(operation->atom, &operands[depth - 2], operands[depth - 1]))
			depth--;
		else if (!depth || !apply_unary(operation, input, &operands[depth - 1]))
			return false;
	}
	if (depth)
		*value = operands[depth - 1];
	return depth;
}

bool expression_contents(const Dwarf_Op *operations, size_t count,
			 const struct expression_input *input, u64 *value)
{
	u64 address;

	if (!count)
		return false;
	if (operations[0].atom == DW_OP_regx)
		return read_register(input, operations[0].number, 0, value);
	if (operations[count - 1].atom == DW_OP_stack_value)
		return expression_value(operations, count - 1, input, value);
	return expression_value(operations, count, input, &address) &&
	       user_stack_read(input->stack, address, value);
}
