/*
 * Walks LuaJIT's stacks. See walk.h.
 *
 * No symbol leads to the Lua state, and a process may have many. But a running coroutine and its
 * frame on the C stack point at each other, so the thread's own stack is searched for such frames.
 * That works in any host, needs nothing set up, and never finds a coroutine that is not running.
 */
#pragma once

#include "runtimes/lua_traces.h"

#define LUA_MAX_SCAN (128 * 1024ULL)
#define LUA_SCAN_WORDS 16
#define LUA_MAX_C_FRAME_GAP (8 * 1024 * 1024ULL)
#define LUA_ADVANCES_PER_STEP 8

WALK_FUNCTION int lua_begin(struct walk *walk)
{
	const struct lua_config *config;
	struct lua_cursor *cursor;
	__u64 sp, end;

	if (!walk)
		return WALK_UNREADABLE;
	config = (const void *)walk->config.data;
	cursor = lua_cursor(walk);
	sp = walk->registers.value[REG_SP];
	/* Any thread but the first has its control block just above its stack. */
	end = walk->registers.thread_pointer;
	if (end < sp && config->stack_end)
		end = walk_word(walk, config->stack_end);
	cursor->scan = sp & ~15ULL;
	cursor->scan_end = end - sp < LUA_MAX_SCAN ? end : sp + LUA_MAX_SCAN;
	return WALK_MORE;
}

/* Looks in one piece of the C stack for what could be a C frame's `thread` and `previous`. */
WALK_FUNCTION int lua_scan(struct walk *walk)
{
	struct lua_cursor *cursor;
	__u64 at, thread;

	if (!walk)
		return WALK_UNREADABLE;
	cursor = lua_cursor(walk);
	if (cursor->scan >= cursor->scan_end)
		return WALK_DONE;
	at = cursor->scan & -(8ULL * LUA_SCAN_WORDS);
	if (walk_read(walk, walk->scratch, 8 * LUA_SCAN_WORDS, at)) {
		cursor->scan = (at | (PAGE_BYTES - 1)) + 1;
		return WALK_MORE;
	}
	thread = cursor->carried;
	cursor->carried = walk->scratch[LUA_SCAN_WORDS - 2];
	for (int i = 0; i < LUA_SCAN_WORDS; i += 2, at += 16) {
		__u64 previous = walk->scratch[i];

		if (at >= cursor->scan && lua_may_point(thread) &&
		    (!previous || previous - at < LUA_MAX_C_FRAME_GAP)) {
			cursor->scan = at + 16;
			cursor->thread = thread;
			cursor->c_frame = at - __builtin_offsetof(struct lua_c_frame, previous);
			return lua_enter_phase(walk, LUA_ENTER);
		}
		thread = walk->scratch[i];
	}
	cursor->scan = at;
	return WALK_MORE;
}

/* The base of the Lua function that made the frame at `base`, by the call before `pc`. */
WALK_INLINE __u64 lua_caller_base(struct walk *walk, __u64 base, __u64 pc)
{
	return base - sizeof(struct lua_slots) - 8ULL * LUA_A(walk_u32(walk, pc - 4));
}

/* Takes `base` and the pc register as the interpreter's if they agree with each other. */
WALK_FUNCTION int lua_try_base(struct walk *walk, __u64 base, __u64 stack_limit)
{
	struct lua_function *function;
	struct lua_cursor *cursor;
	struct lua_slots slots;
	__u64 pc, size;

	if (!walk)
		return 0;
	cursor = lua_cursor(walk);
	function = walk_spare(walk);
	pc = walk->registers.value[REG_BX];
	if (base <= cursor->bottom || base > stack_limit ||
	    walk_read(walk, &slots, sizeof(slots), base - sizeof(slots)) ||
	    walk_read(walk, function, sizeof(*function), slots.function & LUA_POINTER_MASK) ||
	    function->type != LUA_TYPE_FUNCTION)
		return 0;
	size = 4ULL * walk_u32(walk, function->bytecode - sizeof(struct lua_proto) +
					     __builtin_offsetof(struct lua_proto, instructions));
	if (function->builtin ? pc != slots.link : pc - function->bytecode > size)
		return 0;
	cursor->base = base;
	cursor->pc = pc;
	return 1;
}

/* Corrects the cursor for the coroutine, if it was stopped in the middle of its own code. */
WALK_INLINE int lua_enter_running(struct walk *walk, __u64 stack_limit)
{
	struct lua_cursor *cursor = lua_cursor(walk);
	const __u64 *value = walk->registers.value;
	__s32 activity = walk_u32(walk, cursor->global + LUA_GLOBAL_ACTIVITY);
	__u64 running = cursor->global + LUA_GLOBAL_THREAD, trace_base;

	if (walk_word(walk, running) != cursor->thread)
		running += 8;
	if (walk_word(walk, running) != cursor->thread)
		return lua_enter_phase(walk, LUA_FRAME);
	trace_base = walk_word(walk, running + LUA_THREAD_TO_TRACE_BASE);
	if (trace_base) {
		walk->result.notes[LUA_NOTE_TRACE] = cursor->c_frame;
		cursor->base = trace_base;
		cursor->pc = 0;
		cursor->index = LUA_GLOBAL_TRACES_FIRST;
		return lua_enter_phase(walk, activity > 0 ? LUA_FIND_TRACE : LUA_FRAME);
	}
	/*
	 * The base is in rdx, but midway through a call or return that is the callee's. While a
	 * helper runs, it is in rbp or has been stored.
	 */
	if (activity == LUA_INTERPRETING && !lua_try_base(walk, value[REG_DX], stack_limit) &&
	    !lua_try_base(walk, lua_caller_base(walk, value[REG_DX], value[REG_BX]), stack_limit) &&
	    !lua_try_base(walk, value[REG_BP], stack_limit) &&
	    !lua_try_base(walk, cursor->base, stack_limit))
		cursor->kept_flags = LUA_APPROXIMATE;
	return lua_enter_phase(walk, LUA_FRAME);
}

/* To the link of the builtin that is running. Other coroutines will have their C frame here too. */
WALK_INLINE void lua_lay_trail(struct walk *walk)
{
	walk->trail = (struct walk_trail){
		.start = lua_cursor(walk)->c_frame,
		.offsets = { __builtin_offsetof(struct lua_c_frame, thread),
			     __builtin_offsetof(struct lua_thread, base), -(int)sizeof(__u64) },
		.hops = 3,
	};
}

/* Starts on the coroutine that lua_scan() found, if it is one. */
WALK_FUNCTION int lua_enter(struct walk *walk)
{
	struct lua_cursor *cursor;
	struct lua_thread *thread;

	if (!walk)
		return WALK_UNREADABLE;
	cursor = lua_cursor(walk);
	thread = walk_spare(walk);
	if (walk_read(walk, thread, sizeof(*thread), cursor->thread) ||
	    thread->type != LUA_TYPE_THREAD || (thread->c_frame & ~3ULL) != cursor->c_frame)
		return lua_enter_phase(walk, LUA_SCAN);
	if (thread->global - walk_word(walk, thread->global + LUA_GLOBAL_MAIN_THREAD) >
	    LUA_MAX_THREAD_SIZE)
		return WALK_UNREADABLE;
	cursor->global = thread->global;
	cursor->base = thread->base;
	cursor->bottom = thread->stack + sizeof(struct lua_slots);
	cursor->pc = walk_word(walk, cursor->c_frame + __builtin_offsetof(struct lua_c_frame, pc));
	cursor->flags = LUA_APPROXIMATE;
	cursor->base_pushed = 0;
	cursor->check_c_frame = 1;
	if (walk->result.count)
		return lua_enter_phase(walk, LUA_FRAME);
	lua_lay_trail(walk);
	return lua_enter_running(walk, thread->stack_limit);
}

/* Moves out one C frame. Its pc is that of any function that a hook or finaliser stopped. */
WALK_INLINE void lua_leave_c_frame(struct walk *walk)
{
	struct lua_cursor *cursor = lua_cursor(walk);
	__u64 previous =
		walk_word(walk, cursor->c_frame + __builtin_offsetof(struct lua_c_frame, previous));

	cursor->pc = 0;
	if (previous <= cursor->c_frame)
		return;
	cursor->c_frame = previous & ~3ULL;
	cursor->pc = walk_word(walk, cursor->c_frame + __builtin_offsetof(struct lua_c_frame, pc));
	cursor->check_c_frame = 1;
}

/* Moves from the frame at the cursor's base, which has been pushed, to its caller. */
WALK_INLINE void lua_follow_link(struct walk *walk, __u64 link)
{
	struct lua_cursor *cursor = lua_cursor(walk);
	__u64 base = cursor->base, type = link & 7;

	cursor->flags = LUA_CALLING;
	if (!(link & 3)) {
		cursor->pc = link;
		cursor->base = lua_caller_base(walk, base, link);
		return;
	}
	cursor->base -= link - type;
	if (type == LUA_LINK_CONTINUATION && walk_word(walk, base - 32) != LUA_FFI_CALLBACK) {
		cursor->pc = walk_word(walk, base - 24);
		return;
	}
	cursor->flags = 0;
	if (type < LUA_LINK_PCALL)
		lua_leave_c_frame(walk);
}

/* Pushes the frame at the cursor's base. */
WALK_FUNCTION int lua_frame(struct walk *walk)
{
	struct lua_function *function;
	struct lua_cursor *cursor;
	struct lua_slots slots;
	int status = WALK_MORE;
	__u64 base;

	if (!walk)
		return WALK_UNREADABLE;
	cursor = lua_cursor(walk);
	function = walk_spare(walk);
	base = cursor->base;
	if (base <= cursor->bottom)
		return base == cursor->bottom ? lua_enter_phase(walk, LUA_SCAN) : WALK_UNREADABLE;
	/* The parser and the compiler have C frames of their own. */
	if (cursor->check_c_frame) {
		cursor->check_c_frame = 0;
		if ((__s32)walk_u32(walk, cursor->c_frame + __builtin_offsetof(struct lua_c_frame,
									       results)) < 0)
			lua_leave_c_frame(walk);
		return WALK_MORE;
	}
	if (walk_read(walk, &slots, sizeof(slots), base - sizeof(slots)) ||
	    walk_read(walk, function, sizeof(*function), slots.function & LUA_POINTER_MASK))
		return WALK_UNREADABLE;
	/* A function with variable arguments has a second frame, below them. */
	if ((slots.link & 7) == LUA_LINK_VARARG) {
		cursor->base -= slots.link - LUA_LINK_VARARG;
		return cursor->base < base ? WALK_MORE : WALK_UNREADABLE;
	}
	/* The coroutine itself stands in a dummy frame. */
	if (function->type != LUA_TYPE_FUNCTION && function->type != LUA_TYPE_THREAD)
		return WALK_UNREADABLE;
	if (function->type == LUA_TYPE_FUNCTION && !cursor->base_pushed)
		status = lua_push(walk, function->builtin
						? 0
						: function->bytecode - sizeof(struct lua_proto));
	cursor->base_pushed = 0;
	lua_follow_link(walk, slots.link);
	return cursor->base < base ? status : WALK_UNREADABLE;
}

WALK_INLINE int lua_advance(struct walk *walk)
{
	switch (lua_cursor(walk)->phase) {
	case LUA_SCAN:
		return lua_scan(walk);
	case LUA_ENTER:
		return lua_enter(walk);
	case LUA_FRAME:
		return lua_frame(walk);
	case LUA_FIND_LOADER:
		return lua_find_loader(walk);
	case LUA_FIND_TRACE:
		return lua_find_trace(walk);
	case LUA_FIND_SNAPSHOT:
		return lua_find_snapshot(walk);
	case LUA_FIND_PROTO:
		return lua_find_proto(walk);
	default:
		return lua_next_inlined(walk);
	}
}

WALK_FUNCTION int lua_step(struct walk *walk)
{
	int status = WALK_MORE;

	if (!walk)
		return WALK_UNREADABLE;
	for (int i = 0; i < LUA_ADVANCES_PER_STEP && status == WALK_MORE; i++)
		status = lua_advance(walk);
	return status;
}
