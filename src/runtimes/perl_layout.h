/* Perl's structures, as far as the walker reads them. scripts/perl-layouts checks all this. */
#pragma once

#include <linux/types.h>

/* What differs between versions: offsets, then the numbers of ops and flags. */
struct perl_layout {
	__u16 minor;
	__u16 interpreter_op, interpreter_statement, interpreter_stack, interpreter_saves;
	__u16 stack_type;
	__u16 context_size, context_sub, context_pad, context_multicall;
	__u16 statement_file, statement_sequence;
	__u16 sub_stash, sub_root, sub_glob, sub_flags;
	__u16 glob_name, glob_stash;
	__u16 stash_max;
	__u16 stash_aux; /* 0 if it follows the hash's buckets */
	__u16 aux_name, aux_name_count;
	__u16 sibling_bit;
	__u16 op_nextstate, op_dbstate, op_entersub, op_entereval, op_require, op_dofile;
	__u16 saved_op;
};

/* A node of the syntax tree. A statement is a marker op followed by a sibling with its code. */
struct __attribute__((may_alias)) perl_op {
	__u64 next;    /* in order of execution */
	__u64 sibling; /* or, for the last one, its parent */
	__u64 function;
	__u64 target; /* an index into the pad; in a nulled op, the type that it had */
	__u16 bits;   /* the type, then flags */
	__u8 flags, private_flags;
	__u32 line;    /* of a marker */
	__u64 operand; /* the first child, or the variable or method that it names */
};

#define PERL_OP_TYPE_MASK 0x1ff
#define PERL_OP_HAS_CHILDREN 4

/* One stack of contexts. A sort, a tie handler and the like each start another. */
struct __attribute__((may_alias)) perl_stack {
	__u64 values, contexts, previous, next;
	__s32 top;
};

#define PERL_STACK_MAIN 1
#define PERL_STACK_SORT 3

/* A block, loop, sub or eval that has been entered. */
struct __attribute__((may_alias)) perl_context {
	__u8 type, wanted;
	__u16 detail; /* of an eval, bits 7 and up hold the type of the op that began it */
	__s32 saves;
	__u64 unused;
	__u64 statement; /* that entered it */
	__u64 unused_more[3];
	__u64 return_op; /* 0 if C code made the call */
};

#define PERL_CONTEXT_TYPE_MASK 15
enum perl_context_type {
	PERL_CONTEXT_SORT = 0,
	PERL_CONTEXT_SUB = 9,
	PERL_CONTEXT_FORMAT = 10,
	PERL_CONTEXT_EVAL = 11,
	PERL_CONTEXT_DEFER = 13,
};

/* Every value starts with a pointer to its body, and has one word of its own here. */
#define PERL_VALUE_WORD 16
#define PERL_GLOB_SUB 16
#define PERL_SUB_NAMED 0x8000
#define PERL_SUB_LEXICAL 0x10000

/* A name is this, its bytes, a NUL and a byte of flags. */
struct perl_name {
	__u32 hash, length;
};

#define PERL_NAME_UTF8 1
