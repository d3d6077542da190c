/*
 * LuaJIT 2.1's structures with 64-bit references, as far as the walker reads them. LuaJIT installs
 * no header for them, so the walker checks each object's type, and that objects point at each
 * other.
 */
#pragma once

#include <linux/types.h>

enum lua_type {
	LUA_TYPE_THREAD = 6,
	LUA_TYPE_PROTO = 7,
	LUA_TYPE_FUNCTION = 8,
	LUA_TYPE_TRACE = 9,
};

#define LUA_POINTER_MASK ((1ULL << 47) - 1)

/* A coroutine: lua_State. */
struct __attribute__((may_alias)) lua_thread {
	__u64 next;
	__u8 marked, type;
	__u64 global, gray, base, top, stack_limit, stack, upvalues, environment;
	__u64 c_frame; /* its innermost struct lua_c_frame, with two flag bits; 0 unless it runs */
};

/* Offsets into global_State, which follows the main coroutine. */
#define LUA_GLOBAL_ACTIVITY 184 /* one of the negative values below, or a trace's number */
#define LUA_GLOBAL_MAIN_THREAD 192
/* The running coroutine is here or, in newer releases, one word on. */
#define LUA_GLOBAL_THREAD 368
#define LUA_THREAD_TO_TRACE_BASE 8 /* which is 0 outside compiled code */
#define LUA_MAX_THREAD_SIZE 128
#define LUA_INTERPRETING (-1)
/* The compiler's array of traces is somewhere in this range, depending on the release. */
#define LUA_GLOBAL_TRACES_FIRST 1024
#define LUA_GLOBAL_TRACES_LAST 1280

/* The interpreter's frame on the C stack: one for each entry from C. */
struct lua_c_frame {
	__u64 temporary;
	__s32 results; /* negative if no Lua frame belongs to it */
	__s32 handler;
	__u64 thread, pc, previous;
	__u64 r14, r15, bx, bp, return_address;
};

/* Compiled code pushes this much below that frame, and then its own `stack_size`. */
#define LUA_TRACE_SAVES 16

/* What lies below a frame's base on the Lua stack. */
struct lua_slots {
	__u64 function;
	__u64 link; /* the caller's pc, or the distance to its base plus an enum lua_link */
};

enum lua_link {
	LUA_LINK_C = 1,
	LUA_LINK_CONTINUATION, /* below it lie a handler, then the caller's pc */
	LUA_LINK_VARARG,
	LUA_LINK_PROTECTED_C = 5,
	LUA_LINK_PCALL,
};

#define LUA_FFI_CALLBACK 1 /* in place of a continuation's handler */

struct __attribute__((may_alias)) lua_function {
	__u64 next;
	__u8 marked, type;
	__u8 builtin; /* 0 if it is written in Lua */
	__u64 environment, gray, bytecode;
};

/* A function's code. Its 32-bit instructions follow, and its names come last. */
struct __attribute__((may_alias)) lua_proto {
	__u64 next;
	__u8 marked, type, parameters, slots;
	__u32 instructions;
	__u64 unused, gray;
	__u64 constants; /* references lie below this address */
	__u64 upvalues;
	__u32 references, numbers, size, flags;
	__u64 chunk_name;
	__u32 first_line, line_count;
	__u64 lines, upvalue_names, variable_names;
};

#define LUA_STRING_HASH 16
#define LUA_STRING_LENGTH 20
#define LUA_STRING_BYTES 24

enum lua_opcode {
	LUA_OP_MOV = 18,
	LUA_OP_UGET = 45,
	LUA_OP_GGET = 54,
	LUA_OP_GSET,
	LUA_OP_TGETV,
	LUA_OP_TGETS,
	LUA_OP_TGETB,
	LUA_OP_TGETR,
	LUA_OP_TSETV,
	LUA_OP_TSETB = 62,
	LUA_OP_CALLM = 65,
	LUA_OP_CALLT = 68,
	LUA_OP_ITERC,
	LUA_OP_FUNCF = 89, /* this and higher ones start a function */
	LUA_OP_FUNCC = 95, /* from here on, a builtin */
};

#define LUA_OP(instruction) ((instruction)&0xff)
#define LUA_A(instruction) ((instruction) >> 8 & 0xff)
#define LUA_B(instruction) ((instruction) >> 24)
#define LUA_C(instruction) ((instruction) >> 16 & 0xff)
#define LUA_D(instruction) ((instruction) >> 16)
#define LUA_IS_CALL(instruction) \
	(LUA_OP(instruction) >= LUA_OP_CALLM && LUA_OP(instruction) <= LUA_OP_CALLT)

/* A piece of compiled code. */
struct __attribute__((may_alias)) lua_trace {
	__u64 next;
	__u8 marked, type;
	__u16 snapshot_count;
	__u64 unused, gray;
	__u64 ir; /* 8-byte instructions; a 64-bit constant takes the next one's place too */
	__u64 unused_more, snapshots, entries, start_proto, start_pc;
	__u32 start_instruction, code_size;
	__u64 code;
	__u32 loop; /* where the loop's body is in `code`, after a copy for its first turn */
	__u16 children, stack_size, number;
};

/* How to rebuild the interpreter's state from some point in a trace on. */
struct lua_snapshot {
	__u32 first_entry; /* after its 32-bit entries comes its pc, shifted left by 8 */
	__u16 ir, code_offset;
	__u8 slots, top_slot, entry_count, exits;
};

#define LUA_ENTRY_SLOT(entry) ((entry) >> 24)
#define LUA_ENTRY_IR(entry) ((entry)&0xffff)
#define LUA_ENTRY_IS_LINK 0x30000
#define LUA_IR_CONSTANTS_END 0x8000
