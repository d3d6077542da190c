#include "symbols/epilogue.h"

#include "symbols/instruction.h"
#include "symbols/module.h"

#define MAX_INSTRUCTIONS 2000
#define MAX_FRAME_BYTES (1 << 24)
#define WORD 8
#define CALL_ALIGNMENT 16

enum {
	RBX = 3,
	RSP,
	RBP,
	R12 = 12,
	R13,
	R14,
	R15,
	MACHINE_REGISTERS
};

/* The registers that a function must preserve, by the processor's numbers. */
static const u8 preserved[MACHINE_REGISTERS] = {
	[RBX] = REG_BX, [RBP] = REG_BP, [R12] = REG_12,
	[R13] = REG_13, [R14] = REG_14, [R15] = REG_15,
};

/* One way through the code. Places on the stack are offsets from `base` as it was at the start. */
struct path {
	u64 next;
	u8 base;
	s64 sp;
	s64 untouched; /* from here up, the stack is as it was at the start */
	bool has_called, has_changed_bp;
	s64 sp_at_call;
	u16 popped; /* a bit for each register that was restored from slots[register] */
	s64 slots[MACHINE_REGISTERS];
};

enum outcome {
	GOES_ON,
	RETURNS,
	LOST
};

static void pop(struct path *path, int reg)
{
	if (preserved[reg] && path->sp >= path->untouched) {
		path->popped |= 1 << reg;
		path->slots[reg] = path->sp;
	}
	path->has_changed_bp |= reg == RBP;
	path->sp += WORD;
}

static enum outcome set_sp_from_bp(struct path *path, s64 offset)
{
	if (path->has_changed_bp)
		return LOST;
	*path = (struct path){
		.next = path->next, .base = REG_BP, .sp = offset, .untouched = offset
	};
	return GOES_ON;
}

/* Instructions with a ModRM byte, which can name the stack pointer. */
static enum outcome run_arithmetic(struct path *path, const struct instruction *in)
{
	enum {
		ADD = 0,
		SUB = 5
	};
	bool is_move = in->opcode == 0x89 || in->opcode == 0x8b, is_lea = in->opcode == 0x8d;
	bool writes_reg =
		is_lea || in->opcode == 0x8b || (in->opcode < 0x40 && in->opcode % 8 == 3);
	int target = writes_reg ? in->reg : in->rm, source = writes_reg ? in->rm : in->reg;

	if (!in->is_wide || in->opcode > 0xff)
		return GOES_ON;
	path->has_changed_bp |= target == RBP;
	if (target != RSP)
		return GOES_ON;
	if ((is_move && source == RBP) || (is_lea && in->base == RBP))
		return set_sp_from_bp(path, in->displacement);
	if (is_lea && in->base == RSP)
		path->sp += in->displacement;
	else if ((in->opcode == 0x81 || in->opcode == 0x83) && (in->reg == ADD || in->reg == SUB))
		path->sp += in->reg == ADD ? in->immediate : -in->immediate;
	else
		return LOST;
	return GOES_ON;
}

/*
 * After a call that never returns, a path runs on into the next function, which finds the stack a
 * word off. Since every call is made on an aligned stack, its first call or its return shows that.
 */
static bool is_aligned(const struct path *path, s64 sp)
{
	return !path->has_called || (sp - path->sp_at_call) % CALL_ALIGNMENT == 0;
}

static enum outcome call(struct path *path)
{
	if (!is_aligned(path, path->sp))
		return LOST;
	path->has_called = true;
	path->sp_at_call = path->sp;
	return GOES_ON;
}

static enum outcome run_indirect(struct path *path, const struct instruction *in)
{
	enum {
		CALL = 2,
		PUSH = 6
	};

	if (in->reg == CALL)
		return call(path);
	if (in->reg == PUSH)
		path->sp -= WORD;
	else if (in->reg > CALL)
		return LOST;
	return GOES_ON;
}

/* Runs one instruction. The other side of a conditional jump is added to `pending`. */
static enum outcome run(struct path *path, const struct instruction *in, GArray *pending)
{
	path->next += in->size;
	switch (in->opcode) {
	case 0x50 ... 0x57:
	case 0x68:
	case 0x6a:
		path->sp -= WORD;
		return GOES_ON;
	case 0x58 ... 0x5f:
		pop(path, in->reg);
		return in->reg == RSP ? LOST : GOES_ON;
	case 0x70 ... 0x7f:
	case 0x0f80 ... 0x0f8f:
		g_array_append_val(pending, *path);
		g_array_index(pending, struct path, pending->len - 1).next += in->immediate;
		return GOES_ON;
	case 0xc3:
		return RETURNS;
	case 0xc9: /* leave */
		if (set_sp_from_bp(path, 0) == LOST)
			return LOST;
		pop(path, RBP);
		return GOES_ON;
	case 0xe8:
		return call(path);
	case 0xe9:
	case 0xeb:
		path->next += in->immediate;
		return GOES_ON;
	case 0xff:
		return run_indirect(path, in);
	default:
		return run_arithmetic(path, in);
	}
}

static bool is_true_return(const struct path *path)
{
	return path->sp >= path->untouched && path->sp < MAX_FRAME_BYTES &&
	       is_aligned(path, path->sp + WORD);
}

static bool follow(struct module *module, struct path *path, GHashTable *seen, GArray *pending)
{
	enum outcome outcome = GOES_ON;

	while (outcome == GOES_ON) {
		const u8 *bytes = module_code(module, path->next, MAX_INSTRUCTION_BYTES);
		struct instruction instruction;

		if (!bytes || g_hash_table_size(seen) >= MAX_INSTRUCTIONS ||
		    !g_hash_table_add(seen, GSIZE_TO_POINTER(path->next)) ||
		    !instruction_decode(bytes, &instruction))
			return false;
		outcome = run(path, &instruction, pending);
		path->untouched = MAX(path->untouched, path->sp);
	}
	return outcome == RETURNS && is_true_return(path);
}

static struct cfi_rule *rule_of(const struct path *path)
{
	s64 cfa = path->sp + WORD;
	struct cfi_rule *rule = cfi_rule_plain(path->base, (s32)cfa);

	cfi_rule_save(rule, REG_IP, -WORD);
	for (int reg = 0; reg < MACHINE_REGISTERS; reg++)
		if (path->popped & 1 << reg)
			cfi_rule_save(rule, preserved[reg], (s32)(path->slots[reg] - cfa));
	return rule;
}

struct cfi_rule *epilogue_rule(struct module *module, u64 next, bool after_call)
{
	g_autoptr(GArray) pending = g_array_new(false, false, sizeof(struct path));
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	struct path path = { .next = next, .base = REG_SP, .has_called = after_call };

	g_array_append_val(pending, path);
	for (guint i = 0; i < pending->len; i++) {
		path = g_array_index(pending, struct path, i);
		if (follow(module, &path, seen, pending))
			return rule_of(&path);
	}
	return NULL;
}
