/* LuaJIT, in any host: finds it, unwinds its compiled code and places what lua_walk.h saw. */
#include "common/memory.h"
#include "runtimes/lua_names.h"
#include "runtimes/lua_state.h"

#include <string.h>

static const struct language lua = { "Lua", lua_decode };

/*
 * Nothing exported gives the width of references, but lua_gettop() starts by loading a coroutine's
 * base, and narrow ones put that at 16(%rdi).
 */
static bool has_narrow_references(const u8 *code, size_t size)
{
	for (size_t i = 0; i + 2 < size; i++)
		if ((code[i] == 0x8b || code[i] == 0x2b) && (code[i + 1] & 0xc7) == 0x47 &&
		    code[i + 2] == 16)
			return true;
	return false;
}

static enum probe_result lua_probe(struct program *program)
{
	struct lua_config *config = (void *)program->config.data;
	const struct placed_module *placed;
	u64 address, size;
	u8 code[16];

	placed = program_symbol(program, "luaJIT_setmode", &address);
	if (!placed || !module_symbol(placed->module, "lua_gettop", &address, &size))
		return PROBE_ABSENT;
	program->module = placed->module;
	if (!memory_read(program->pid, address + placed->bias, code, sizeof(code)))
		return PROBE_LATER;
	if (has_narrow_references(code, sizeof(code))) {
		program_notice(program,
			       "%s is a LuaJIT built without GC64, which offcpu cannot read; its "
			       "stacks show only native frames.",
			       module_path(program->module));
		return PROBE_UNSUPPORTED;
	}
	if (program_symbol(program, "__libc_stack_end", &address))
		config->stack_end = address;
	return PROBE_READY;
}

/* Compiled code runs in the interpreter's frame, and so returns to the interpreter's caller. */
static bool lua_unwind(void *context, const struct user_stack *stack, struct registers *registers)
{
	static const struct {
		enum register_number number;
		int offset;
	} saved[] = {
		{ REG_13, -8 },
		{ REG_12, offsetof(struct lua_c_frame, temporary) },
		{ REG_14, offsetof(struct lua_c_frame, r14) },
		{ REG_15, offsetof(struct lua_c_frame, r15) },
		{ REG_BX, offsetof(struct lua_c_frame, bx) },
		{ REG_BP, offsetof(struct lua_c_frame, bp) },
		{ REG_IP, offsetof(struct lua_c_frame, return_address) },
	};
	const struct rule_context *rule = context;
	const struct walk_result *walk = rule->capture->walk;
	u64 c_frame = walk ? walk->notes[LUA_NOTE_TRACE] : 0;
	struct registers caller = *registers;

	if (registers->value[REG_SP] > c_frame ||
	    space_module_at(rule->program->space, registers->value[REG_IP]))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(saved); i++) {
		u64 value = 0;

		if (!user_stack_read(stack, c_frame + saved[i].offset, &value))
			return false;
		caller.value[saved[i].number] = value;
	}
	caller.value[REG_SP] = c_frame + sizeof(struct lua_c_frame);
	*registers = caller;
	return true;
}

/*
 * Each coroutine is walked whole, but C code may call back into one that has resumed another.
 * GLib's sort is stable, so frames that share a C frame keep their order.
 */
static int by_anchor(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
	u64 first = ((const struct walk_frame *)a)->anchor,
	    second = ((const struct walk_frame *)b)->anchor;

	return (first > second) - (first < second);
}

/* A copy of the native frames in which compiled code has a name. */
static struct named_frame *name_trace(const struct weaving *weaving, u64 c_frame)
{
	struct named_frame *native =
		g_memdup2(weaving->native, weaving->native_count * sizeof(*native));
	const struct frame *trace = frame_intern(&(struct frame){
		.function = "(compiled Lua)", .kind = FRAME_NATIVE, .role = ROLE_RUNTIME });

	for (u32 i = 0; i < weaving->native_count && native[i].sp <= c_frame; i++)
		if (!native[i].module)
			native[i].frames = stack_intern(&trace, 1);
	return native;
}

static bool is_inside_luajit(const struct program *program, const struct weaving *weaving)
{
	for (u32 i = 0; i < weaving->native_count; i++)
		if (weaving->native[i].module == program->module)
			return true;
	return false;
}

static struct runtime_hint lua_weave(struct program *program, const struct weaving *weaving,
				     GPtrArray *frames)
{
	g_autofree struct walk_result *walk = walk_copy(weaving->capture->walk);
	g_autofree struct named_frame *native = NULL;
	struct weaving named = *weaving;
	u32 first = frames->len;

	if (program->state == PROBE_READY && !weaving->capture->walk &&
	    is_inside_luajit(program, weaving))
		walk->status = WALK_UNREADABLE;
	lua_name_frames(program, walk);
	g_qsort_with_data(walk->frames, walk->count, sizeof(walk->frames[0]), by_anchor, NULL);
	if (walk->notes[LUA_NOTE_TRACE])
		native = name_trace(weaving, walk->notes[LUA_NOTE_TRACE]);
	named.native = native ?: weaving->native;
	weave_by_anchor(program, &lua, &named, walk, frames);
	if (walk->count)
		weave_mark_libraries(frames, first, lua_library_globs);
	return (struct runtime_hint){ 0 };
}

const struct runtime lua_runtime = { .probe = lua_probe, .unwind = lua_unwind, .weave = lua_weave };
