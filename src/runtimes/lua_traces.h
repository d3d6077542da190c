/*
 * The frames of compiled Lua code. A trace keeps no pc, and inlines its calls without writing
 * their frames to the Lua stack; both come from its nearest snapshot, so its lines are approximate.
 */
#pragma once

#include "runtimes/lua_frames.h"

WALK_INLINE struct lua_trace *lua_trace(struct walk *walk)
{
	return (void *)walk->scratch;
}

/* Notes where the trace is: at the thread's own address, or at that of a call that it made. */
WALK_INLINE int lua_locate_in_trace(struct walk *walk)
{
	const struct lua_trace *trace = lua_trace(walk);
	struct lua_cursor *cursor = lua_cursor(walk);
	__u64 sp = cursor->c_frame - LUA_TRACE_SAVES - trace->stack_size;

	cursor->offset = walk->registers.value[REG_IP] - trace->code;
	cursor->in_call = walk->registers.value[REG_SP] < sp;
	if (cursor->in_call)
		cursor->offset = walk_word(walk, sp - 8) - 1 - trace->code;
	if (cursor->offset >= trace->code_size)
		cursor->offset = cursor->in_call = 0;
	cursor->index = 0;
	return lua_enter_phase(walk, LUA_FIND_SNAPSHOT);
}

/* Tries one word of the global state as the array of traces. */
WALK_FUNCTION int lua_find_trace(struct walk *walk)
{
	struct lua_cursor *cursor;
	struct lua_trace *trace;
	__u64 number, word;

	if (!walk)
		return WALK_UNREADABLE;
	cursor = lua_cursor(walk);
	trace = lua_trace(walk);
	if (cursor->index > LUA_GLOBAL_TRACES_LAST)
		return lua_enter_phase(walk, LUA_FRAME);
	word = walk_word(walk, cursor->global + cursor->index);
	cursor->index += 8;
	if (!lua_may_point(word))
		return WALK_MORE;
	number = walk_u32(walk, cursor->global + LUA_GLOBAL_ACTIVITY);
	word = walk_word(walk, word + 8 * number);
	if (!lua_may_point(word) || walk_read(walk, trace, sizeof(*trace), word) ||
	    trace->type != LUA_TYPE_TRACE || trace->number != number)
		return WALK_MORE;
	return lua_locate_in_trace(walk);
}

/* The next instruction that the interpreter would run from a snapshot. */
WALK_INLINE __u64 lua_snapshot_pc(struct walk *walk, const struct lua_snapshot *snapshot)
{
	__u64 end = (__u64)snapshot->first_entry + snapshot->entry_count;

	return walk_word(walk, lua_trace(walk)->entries + 4 * end) >> 8;
}

WALK_INLINE int lua_find_proto_of(struct walk *walk, __u64 pc)
{
	lua_cursor(walk)->at = lua_cursor(walk)->pc = pc;
	return lua_enter_phase(walk, LUA_FIND_PROTO);
}

WALK_INLINE int lua_use_snapshot(struct walk *walk, const struct lua_snapshot *snapshot, __u64 pc)
{
	struct lua_cursor *cursor = lua_cursor(walk);

	cursor->entries = lua_trace(walk)->entries + 4ULL * snapshot->first_entry;
	cursor->index = snapshot->entry_count;
	return lua_find_proto_of(walk, pc);
}

/* Tries one snapshot. A foreign call is followed by one of its own, which is the closest. */
WALK_FUNCTION int lua_find_snapshot(struct walk *walk)
{
	const struct lua_trace *trace;
	struct lua_snapshot pair[2];
	struct lua_cursor *cursor;
	__u64 pc, next_pc;

	if (!walk)
		return WALK_UNREADABLE;
	cursor = lua_cursor(walk);
	trace = lua_trace(walk);
	if (walk_read(walk, pair, sizeof(pair), trace->snapshots + sizeof(pair[0]) * cursor->index))
		return lua_enter_phase(walk, LUA_FRAME);
	pc = lua_snapshot_pc(walk, &pair[0]);
	if (++cursor->index >= trace->snapshot_count)
		return lua_use_snapshot(walk, &pair[0], pc + 4);
	if (cursor->wanted_pc ? pc != cursor->wanted_pc : pair[1].code_offset <= cursor->offset)
		return WALK_MORE;
	if (!cursor->in_call)
		return lua_use_snapshot(walk, &pair[0], pc + 4);
	/* The loop's body drops snapshots that the copy for its first turn still has. */
	if (trace->loop && cursor->offset >= trace->loop && !cursor->wanted_pc && pc) {
		cursor->wanted_pc = pc;
		cursor->index = 0;
		return WALK_MORE;
	}
	next_pc = lua_snapshot_pc(walk, &pair[1]);
	if (LUA_IS_CALL(walk_u32(walk, next_pc - 4) & 0xff))
		return lua_use_snapshot(walk, &pair[1], next_pc);
	return lua_use_snapshot(walk, &pair[0], pc + 4);
}

/* Goes back one instruction from the pc, towards the start of its function. */
WALK_FUNCTION int lua_find_proto(struct walk *walk)
{
	struct lua_cursor *cursor;
	__u32 instruction;

	if (!walk)
		return WALK_UNREADABLE;
	cursor = lua_cursor(walk);
	cursor->at -= 4;
	if (walk_read(walk, &instruction, sizeof(instruction), cursor->at))
		return WALK_UNREADABLE;
	if (LUA_OP(instruction) < LUA_OP_FUNCF)
		return WALK_MORE;
	cursor->phase = LUA_NEXT_INLINED;
	cursor->base_pushed = 1;
	/* A snapshot taken as a builtin is called points into the global state. */
	return lua_push(walk, LUA_OP(instruction) < LUA_OP_FUNCC
				      ? cursor->at - sizeof(struct lua_proto)
				      : 0);
}

/* Looks at one entry of the snapshot, for the link of an inlined call. */
WALK_FUNCTION int lua_next_inlined(struct walk *walk)
{
	struct lua_cursor *cursor;
	__u64 link;
	__u32 entry;

	if (!walk)
		return WALK_UNREADABLE;
	cursor = lua_cursor(walk);
	if (!cursor->index)
		return lua_enter_phase(walk, LUA_FRAME);
	entry = walk_u32(walk, cursor->entries + 4ULL * --cursor->index);
	if (!(entry & LUA_ENTRY_IS_LINK) || LUA_ENTRY_SLOT(entry) <= 1 ||
	    LUA_ENTRY_IR(entry) >= LUA_IR_CONSTANTS_END)
		return WALK_MORE;
	link = walk_word(walk, lua_trace(walk)->ir + 8ULL * (LUA_ENTRY_IR(entry) + 1));
	cursor->flags = LUA_CALLING | LUA_APPROXIMATE;
	if (!(link & 3))
		return lua_find_proto_of(walk, link);
	return (link & 7) >= LUA_LINK_PCALL ? lua_push(walk, 0) : WALK_MORE;
}
