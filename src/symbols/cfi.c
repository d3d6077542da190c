#include "symbols/cfi.h"

#include "symbols/expression.h"

#include <dwarf.h>
#include <stdlib.h>

#define MAX_SAVED 7 /* the return address, and the six registers that a function must preserve */

/*
 * Nearly every rule says that the frame's address (the CFA) is a register plus a constant, and
 * that some registers are saved near it. For any other, libdw's whole description is kept.
 */
struct cfi_rule {
	Dwarf_Frame *general;
	s32 cfa_offset;
	u8 cfa_register;
	u8 saved_count;
	bool is_root;
	bool is_signal_frame;
	struct {
		u8 number;
		s32 offset;
	} saved[MAX_SAVED];
};

/* Where the caller's value of a register is. No operations: not saved, or nowhere at all. */
struct recovery {
	Dwarf_Op storage[3], *operations;
	size_t count;
};

/*
 * libdw overlooks an index that follows the table, where gold puts it, and then reads and keeps
 * every entry. If the table's section has no name, it finds both through the program headers.
 */
Dwarf_CFI *cfi_table_open(struct image *image)
{
	Elf_Scn *table = image_section(image, ".eh_frame");
	GElf_Shdr header;

	if (gelf_getshdr(table, &header) &&
	    elf_ndxscn(table) < elf_ndxscn(image_section(image, ".eh_frame_hdr"))) {
		header.sh_name = 0;
		gelf_update_shdr(table, &header);
	}
	return dwarf_getcfi_elf(image_elf(image));
}

static bool find_recovery(Dwarf_Frame *frame, int number, struct recovery *recovery)
{
	return !dwarf_frame_register(frame, number, recovery->storage, &recovery->operations,
				     &recovery->count);
}

struct cfi_rule *cfi_rule_plain(enum register_number base, s32 offset)
{
	struct cfi_rule rule = { .cfa_register = base, .cfa_offset = offset };

	return g_memdup2(&rule, sizeof(rule));
}

bool cfi_rule_save(struct cfi_rule *rule, enum register_number number, s32 offset)
{
	if (rule->saved_count == MAX_SAVED)
		return false;
	rule->saved[rule->saved_count].number = number;
	rule->saved[rule->saved_count++].offset = offset;
	return true;
}

static bool fits_s32(u64 number)
{
	return (s64)number == (s32)number;
}

static bool compact_register(struct cfi_rule *rule, int number, const struct recovery *recovery)
{
	const Dwarf_Op *operations = recovery->operations;

	if (!recovery->count)
		return true;
	if (recovery->count != 2 || operations[0].atom != DW_OP_call_frame_cfa)
		return false;
	if (number == REG_SP)
		return operations[1].atom == DW_OP_stack_value;
	return operations[1].atom == DW_OP_plus_uconst && fits_s32(operations[1].number) &&
	       cfi_rule_save(rule, number, (s32)operations[1].number);
}

static bool compact(struct cfi_rule *rule, Dwarf_Frame *frame)
{
	struct recovery recovery;
	Dwarf_Op *cfa;
	size_t count;

	if (dwarf_frame_cfa(frame, &cfa, &count) || count != 1 || cfa->atom != DW_OP_bregx ||
	    cfa->number >= REGISTER_COUNT || !fits_s32(cfa->number2))
		return false;
	rule->cfa_register = cfa->number;
	rule->cfa_offset = (s32)cfa->number2;
	for (int number = 0; number < REGISTER_COUNT; number++)
		if (!find_recovery(frame, number, &recovery) ||
		    !compact_register(rule, number, &recovery))
			return false;
	return true;
}

struct cfi_rule *cfi_rule_new(Dwarf_CFI *table, u64 address)
{
	struct recovery return_address;
	struct cfi_rule *rule;
	Dwarf_Frame *frame;

	if (!table || dwarf_cfi_addrframe(table, address, &frame))
		return NULL;
	rule = g_new0(struct cfi_rule, 1);
	dwarf_frame_info(frame, NULL, NULL, &rule->is_signal_frame);
	rule->is_root = find_recovery(frame, REG_IP, &return_address) && !return_address.count;
	if (compact(rule, frame))
		free(frame);
	else
		rule->general = frame;
	return rule;
}

void cfi_rule_free(struct cfi_rule *rule)
{
	if (rule)
		free(rule->general);
	g_free(rule);
}

static bool step_general(Dwarf_Frame *frame, const struct user_stack *stack,
			 struct registers *registers)
{
	const struct registers callee = *registers;
	struct expression_input input = { .stack = stack, .registers = &callee };
	struct recovery recovery;
	u64 value;

	if (dwarf_frame_cfa(frame, &recovery.operations, &recovery.count) ||
	    !expression_value(recovery.operations, recovery.count, &input, &input.cfa))
		return false;
	registers->value[REG_SP] = input.cfa;
	for (int number = 0; number < REGISTER_COUNT; number++) {
		if (find_recovery(frame, number, &recovery) &&
		    expression_contents(recovery.operations, recovery.count, &input, &value))
			registers->value[number] = value;
		else if (number == REG_IP)
			return false;
	}
	return true;
}

static bool step_compact(const struct cfi_rule *rule, const struct user_stack *stack,
			 struct registers *registers)
{
	u64 cfa = registers->value[rule->cfa_register] + rule->cfa_offset, value;

	registers->value[REG_SP] = cfa;
	for (int i = 0; i < rule->saved_count; i++) {
		/* In an epilogue a register may be back in place, and its slot below the copy. */
		if (user_stack_read(stack, cfa + rule->saved[i].offset, &value))
			registers->value[rule->saved[i].number] = value;
		else if (rule->saved[i].number == REG_IP)
			return false;
	}
	return true;
}

enum step cfi_rule_step(const struct cfi_rule *rule, const struct user_stack *stack,
			struct registers *registers)
{
	if (rule->is_root)
		return STEP_ROOT;
	if (rule->general ? !step_general(rule->general, stack, registers)
			  : !step_compact(rule, stack, registers))
		return STEP_UNREADABLE;
	return rule->is_signal_frame ? STEP_INTERRUPTED : STEP_CALLER;
}
