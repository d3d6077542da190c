/* Pushes LuaJIT frames, and on first sight sends what names them and their callees. */
#pragma once

#include "runtimes/lua_state.h"

#define LUA_MAX_NAME 1024

WALK_INLINE void lua_send_string(struct walk *walk, __u32 part, __u64 string)
{
	__u32 length = walk_u32(walk, string + LUA_STRING_LENGTH);

	walk_send_part(walk, &lua_cursor(walk)->sending, part, string + LUA_STRING_BYTES,
		       length < LUA_MAX_NAME ? length + 1 : LUA_MAX_NAME);
}

WALK_INLINE int lua_finish_sending(struct walk *walk)
{
	struct lua_cursor *cursor = lua_cursor(walk);

	if (!cursor->sending.failed)
		walk_send_part(walk, &cursor->sending, LUA_PART_PROTO, cursor->proto,
			       sizeof(struct lua_proto));
	walk_finish_sending(walk, &cursor->sending);
	return lua_enter_phase(walk, cursor->phase_after_loader);
}

/* Sends the name of the global or field that an instruction fetches, if it does. */
WALK_INLINE void lua_send_key(struct walk *walk, __u32 part, __u32 instruction)
{
	__u64 index = LUA_OP(instruction) == LUA_OP_GGET ? LUA_D(instruction) : LUA_C(instruction);
	__u64 constants = lua_cursor(walk)->proto + __builtin_offsetof(struct lua_proto, constants);

	if (LUA_OP(instruction) == LUA_OP_GGET || LUA_OP(instruction) == LUA_OP_TGETS)
		lua_send_string(walk, part,
				walk_word(walk, walk_word(walk, constants) - 8 * (index + 1)));
}

/* Goes back one instruction from a call. Arguments use only higher slots than the callee. */
WALK_FUNCTION int lua_find_loader(struct walk *walk)
{
	struct lua_cursor *cursor;
	__u32 pair[2];

	if (!walk)
		return WALK_UNREADABLE;
	cursor = lua_cursor(walk);
	cursor->at -= 4;
	if (cursor->at <= cursor->proto + sizeof(struct lua_proto) ||
	    walk_read(walk, pair, sizeof(pair), cursor->at - 4))
		return lua_finish_sending(walk);
	if (LUA_A(pair[1]) != cursor->slot)
		return WALK_MORE;
	walk_send_part(walk, &cursor->sending, LUA_PART_LOADER, cursor->at - 4, sizeof(pair));
	lua_send_key(walk, LUA_PART_KEY, pair[1]);
	lua_send_key(walk, LUA_PART_TABLE, pair[0]);
	return lua_finish_sending(walk);
}

WALK_INLINE int lua_start_sending(struct walk *walk, const struct lua_proto *proto)
{
	struct lua_cursor *cursor = lua_cursor(walk);
	const struct walk_frame *frame = &cursor->sending.frame;
	__u32 instruction = walk_u32(walk, frame->code);
	__u64 size = lua_line_size(proto);

	cursor->at = frame->code;
	cursor->phase_after_loader = cursor->phase;
	lua_send_string(walk, LUA_PART_CHUNK_NAME, proto->chunk_name);
	walk_send_part(walk, &cursor->sending, LUA_PART_INSTRUCTION, frame->code,
		       sizeof(instruction));
	if (proto->lines && frame->position)
		walk_send_part(walk, &cursor->sending, LUA_PART_LINE,
			       proto->lines + size * (frame->position - 1), size);
	if (!LUA_IS_CALL(instruction))
		return lua_finish_sending(walk);
	if (proto->upvalue_names)
		walk_send_part(walk, &cursor->sending, LUA_PART_NAMES, proto->upvalue_names,
			       cursor->proto + proto->size - proto->upvalue_names);
	cursor->slot = LUA_A(instruction);
	return lua_enter_phase(walk, LUA_FIND_LOADER);
}

/* Pushes a frame at the cursor's pc, or a builtin's if `address` is 0. Set the next phase first. */
WALK_FUNCTION int lua_push(struct walk *walk, __u64 address)
{
	__u64 bytecode = address + sizeof(struct lua_proto), index;
	struct walk_frame *frame;
	struct lua_cursor *cursor;
	struct lua_proto *proto;

	if (!walk)
		return WALK_UNREADABLE;
	cursor = lua_cursor(walk);
	proto = walk_spare(walk);
	frame = walk_start_sending(&cursor->sending);
	frame->anchor = cursor->c_frame;
	frame->flags = address ? cursor->flags | cursor->kept_flags : LUA_BUILTIN;
	if (!address)
		return walk_push(walk, frame);
	if (walk_read(walk, proto, sizeof(*proto), address) || proto->type != LUA_TYPE_PROTO)
		return WALK_UNREADABLE;
	index = (cursor->pc - bytecode) / 4 - 1;
	if (index < proto->instructions)
		frame->position = index;
	else if (frame->flags == LUA_CALLING)
		return WALK_UNREADABLE;
	else
		frame->flags = LUA_APPROXIMATE;

	frame->code = bytecode + 4ULL * frame->position;
	frame->tag =
		walk_mix(walk_u32(walk, proto->chunk_name + LUA_STRING_HASH), proto->chunk_name);
	frame->tag = walk_mix(walk_mix(frame->tag, address),
			      (__u64)proto->size << 32 | proto->instructions);
	frame->tag = walk_mix(frame->tag, (__u64)proto->first_line << 32 | proto->line_count);
	if (walk_push(walk, frame) == WALK_CUT)
		return WALK_CUT;
	if (walk_knows(walk, frame->code, frame->tag))
		return WALK_MORE;
	cursor->proto = address;
	return lua_start_sending(walk, proto);
}
