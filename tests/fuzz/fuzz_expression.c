/* The input is a thread's registers, its stack and a decoded DWARF expression. */
#include "fuzz.h"
#include "symbols/expression.h"

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	g_autoptr(GArray) operations = g_array_new(false, false, sizeof(Dwarf_Op));
	u8 copy[64], atom;
	struct user_stack stack = { .bytes = copy, .size = sizeof(copy) };
	struct expression_input input = { .stack = &stack, .registers = &stack.registers };
	int16_t numbers[2];
	u64 value;

	if (!take(&bytes, &size, &stack.registers, sizeof(stack.registers)) ||
	    !take(&bytes, &size, copy, sizeof(copy)))
		return 0;
	stack.address = input.cfa = stack.registers.value[REG_SP];
	while (take(&bytes, &size, &atom, 1) && take(&bytes, &size, numbers, sizeof(numbers))) {
		Dwarf_Op operation = { .atom = atom, .number = numbers[0], .number2 = numbers[1] };

		g_array_append_val(operations, operation);
	}
	expression_contents((const void *)operations->data, operations->len, &input, &value);
	return 0;
}
