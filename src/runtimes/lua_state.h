/* What the parts of the LuaJIT walker share with each other, and with lua.c. */
#pragma once

#include "runtimes/lua_layout.h"
#include "runtimes/walk.h"

struct __attribute__((may_alias)) lua_config {
	__u64 stack_end; /* the address of __libc_stack_end, or 0 */
};

/* The blobs of a frame, whose identity is one instruction. Its position is that one's index. */
enum lua_part {
	LUA_PART_PROTO, /* sent last */
	LUA_PART_CHUNK_NAME,
	LUA_PART_LINE,
	LUA_PART_INSTRUCTION,
	/* If that is a call, what names the callee: */
	LUA_PART_NAMES,	 /* of upvalues, then of local variables */
	LUA_PART_LOADER, /* the instruction that fetched it, after the one before */
	LUA_PART_KEY,	 /* the string that each of those two names, if any */
	LUA_PART_TABLE,
};

enum lua_frame_flag {
	LUA_BUILTIN = 1, /* written in C or assembly; it has no identity */
	LUA_CALLING = 2, /* its instruction called the frame before it */
	LUA_APPROXIMATE = 4,
};

/* The index in walk_result.notes of the C frame that compiled code is running under. */
#define LUA_NOTE_TRACE 0

enum lua_phase {
	LUA_SCAN,
	LUA_ENTER,
	LUA_FRAME,
	LUA_FIND_LOADER,
	LUA_FIND_TRACE,
	LUA_FIND_SNAPSHOT,
	LUA_FIND_PROTO,
	LUA_NEXT_INLINED,
};

struct __attribute__((may_alias)) lua_cursor {
	__u32 phase, phase_after_loader;
	/* The search of the C stack. */
	__u64 scan, scan_end;
	__u64 carried; /* the word 16 bytes below the next piece to be read */
	/* The coroutine being walked. */
	__u64 thread, global, c_frame, base, bottom;
	__u64 pc;	  /* just after the current instruction, or 0 */
	__u32 flags;	  /* for the next frame */
	__u32 kept_flags; /* for all of them */
	/* The frame whose blobs are being sent. */
	struct walk_sending sending;
	__u64 proto, at;
	__u32 slot;
	/* The trace being run, which is kept in scratch. */
	__u64 offset;	 /* into its code */
	__u64 wanted_pc; /* of the snapshot sought, if not the one at `offset` */
	__u64 entries;
	__u32 index;
	__u8 in_call;
	__u8 check_c_frame; /* `c_frame` is new, and may have no Lua frames */
	__u8 base_pushed;   /* the frame at `base` was pushed from a snapshot */
};

_Static_assert(sizeof(struct lua_cursor) <= sizeof(((struct walk *)0)->cursor), "too large");

WALK_INLINE struct lua_cursor *lua_cursor(struct walk *walk)
{
	return (void *)walk->cursor;
}

WALK_INLINE int lua_enter_phase(struct walk *walk, enum lua_phase phase)
{
	lua_cursor(walk)->phase = phase;
	return WALK_MORE;
}

/* Reads that fail are slow, so words that cannot be pointers are not followed. */
WALK_INLINE int lua_may_point(__u64 word)
{
	return word >= 0x10000 && !(word & ~(LUA_POINTER_MASK - 7));
}

/* The width of an entry in a function's table of lines. */
WALK_INLINE __u32 lua_line_size(const struct lua_proto *proto)
{
	return proto->line_count < 0x100 ? 1 : proto->line_count < 0x10000 ? 2 : 4;
}
