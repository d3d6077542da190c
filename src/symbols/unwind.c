/* Walking a copy of a stack from its registers to its root. */
#include "symbols/go_table.h"
#include "symbols/module.h"
#include "symbols/space.h"

#include <string.h>

#define MAX_FRAMES 4096
#define WORD sizeof(u64)

struct walk {
	struct space *space;
	const struct user_stack *stack;
	const struct unwind_rule *rule;
	struct registers registers;
	bool interrupted; /* REG_IP is the next instruction to run, not a return address */
};

bool user_stack_read(const struct user_stack *stack, u64 address, u64 *value)
{
	u64 offset = address - stack->address;

	if (stack->size < WORD || offset > stack->size - WORD)
		return false;
	memcpy(value, stack->bytes + offset, WORD);
	return true;
}

static bool returns_to_code(const struct walk *walk, u64 return_address)
{
	struct code code;

	return space_find(walk->space, return_address - 1, &code);
}

/* Returns to the address in `slot`, if that is code. */
static bool return_through(struct walk *walk, u64 slot)
{
	u64 address;

	if (!user_stack_read(walk->stack, slot, &address) || !returns_to_code(walk, address))
		return false;
	walk->registers.value[REG_IP] = address;
	walk->registers.value[REG_SP] = slot + WORD;
	return true;
}

static enum step step_by_frame_pointer(struct walk *walk)
{
	const struct user_stack *stack = walk->stack;
	u64 frame = walk->registers.value[REG_BP], saved;

	if (frame < walk->registers.value[REG_SP] || frame % WORD)
		return STEP_UNKNOWN;
	if (stack->cut && frame + 2 * WORD > stack->address + stack->size)
		return STEP_UNREADABLE;
	if (!user_stack_read(stack, frame, &saved) || !return_through(walk, frame + WORD))
		return STEP_UNKNOWN;
	walk->registers.value[REG_BP] = saved;
	return STEP_CALLER;
}

/* Such a rule is less sure than a table's, so it counts only if it leads to code. */
static bool step_by_derived_rule(struct walk *walk, const struct code *code)
{
	bool after_call = !walk->interrupted;
	const struct cfi_rule *rule =
		module_derived_rule(code->module, code->address + after_call, after_call);
	struct registers caller = walk->registers;

	if (!rule || cfi_rule_step(rule, walk->stack, &caller) != STEP_CALLER ||
	    !returns_to_code(walk, caller.value[REG_IP]))
		return false;
	walk->registers = caller;
	return true;
}

static enum step step_out_of_go(struct walk *walk, const struct go_rule *rule)
{
	__u64 *value = walk->registers.value;
	u64 slot = value[REG_SP] + rule->frame_size, saved;

	switch (rule->where) {
	case GO_RETURN_NONE:
		return STEP_ROOT;
	case GO_RETURN_FRAME_POINTER:
		return step_by_frame_pointer(walk);
	case GO_RETURN_R12:
		value[REG_IP] = value[REG_12];
		return STEP_CALLER;
	default:
		if (!return_through(walk, slot))
			return STEP_UNREADABLE;
		if (rule->frame_size && user_stack_read(walk->stack, slot - WORD, &saved))
			value[REG_BP] = saved;
		return rule->injected ? STEP_INTERRUPTED : STEP_CALLER;
	}
}

const struct go_rule *space_go_rule(struct space *space, u64 address)
{
	struct code code;

	space_find(space, address, &code);
	return code.module ? module_go_rule(code.module, code.address) : NULL;
}

static enum step step_up(struct walk *walk, u64 address)
{
	struct code code;

	space_find(walk->space, address, &code);
	if (code.module) {
		const struct go_rule *go_rule = module_go_rule(code.module, code.address);
		const struct cfi_rule *rule;

		if (go_rule)
			return step_out_of_go(walk, go_rule);
		rule = module_rule(code.module, code.address);
		if (rule)
			return cfi_rule_step(rule, walk->stack, &walk->registers);
		if (module_is_entry(code.module, code.address))
			return STEP_ROOT;
	}
	if (walk->rule && walk->rule->step(walk->rule->context, walk->stack, &walk->registers))
		return STEP_CALLER;
	if (code.module && step_by_derived_rule(walk, &code))
		return STEP_CALLER;
	return step_by_frame_pointer(walk);
}

/* Whether a step went up the stack. An innermost frame may be empty, as vfork's is. */
static bool has_advanced(const struct walk *walk, u64 earlier_sp)
{
	u64 sp = walk->registers.value[REG_SP];

	return sp > earlier_sp || (sp == earlier_sp && walk->interrupted);
}

const struct frame *space_unwind(struct space *space, const struct user_stack *stack,
				 const struct unwind_rule *rule, GArray *frames)
{
	struct walk walk = { space, stack, rule, stack->registers, true };

	for (int depth = 0; depth < MAX_FRAMES; depth++) {
		u64 ip = walk.registers.value[REG_IP];
		struct native_frame frame = { ip - !walk.interrupted,
					      walk.registers.value[REG_SP] };
		enum step step;

		/* Pages that could not be copied are zeros. */
		if (!ip)
			return frame_marker("[unreadable stack]");
		step = step_up(&walk, frame.address);
		/* No call precedes the code that a signal handler returns to. */
		if (step == STEP_INTERRUPTED)
			frame.address = ip;
		g_array_append_val(frames, frame);
		if (step == STEP_ROOT)
			return NULL;
		if (step == STEP_UNREADABLE)
			return frame_marker(stack->cut ? "[stack cut]" : "[unreadable stack]");
		if (step == STEP_UNKNOWN || (step == STEP_CALLER && !has_advanced(&walk, frame.sp)))
			return frame_marker("[no unwind information]");
		walk.interrupted = step == STEP_INTERRUPTED;
	}
	return frame_marker("[stack cut]");
}
