/* What the parts of the Perl walker share with each other, and with perl.c. */
#pragma once

#include "runtimes/perl_layout.h"
#include "runtimes/walk.h"

struct __attribute__((may_alias)) perl_config {
	__u64 thread_key;	 /* the address of PL_thr_key; 0 in a build without threads */
	__u64 first_interpreter; /* the address of PL_curinterp */
	/* Offsets into the interpreter or, without threads, addresses. */
	__u64 op, statement, stack, saves;
	struct perl_layout layout;
};

/* The blobs of a frame, whose identity is a place in the code. */
enum perl_part {
	PERL_PART_NAME,
	PERL_PART_PACKAGE,
	PERL_PART_FILE,
	PERL_PART_LINE,
	PERL_PART_DOUBT /* sent only if the line is one of several that fit */
};

/* A frame's flags are one of these, plus the bits below. */
enum perl_kind {
	PERL_SUB,
	PERL_PROGRAM,
	PERL_FILE,
	PERL_EVAL,
	PERL_SORT,
	PERL_DEFER,
	PERL_KINDS
};

/* The frame is the outermost of one run of the interpreter's loop. */
#define PERL_FROM_C 0x100
/* The innermost sub has its caller's statement: it may be just starting or just ending. */
#define PERL_IN_PASSING 0x200
#define PERL_KIND_MASK 0xff

enum perl_phase {
	PERL_NEXT_CONTEXT,
	PERL_LEAVE_CONTEXT,
	PERL_FIND_CALL,
	PERL_FIND_PARENT,
	PERL_FIND_MARKER,
	PERL_SEND_LINE
};

/* What is known of where a frame stands. */
struct perl_place {
	__u64 statement; /* the last one that Perl noted */
	__u64 op;	 /* the one being run, or 0 */
	__u64 return_op; /* failing that, where the call that it made will return to */
	__u64 callee, callee_name;
	__u64 pad;
	__u64 call_type;
};

struct perl_search {
	__u64 root; /* the code of place.statement */
	__u64 at;
	__u64 node;	 /* the op whose statement is sought */
	__u64 next_node; /* the call that names the callee; later, the parent of `node` */
	__u64 marker;
	__u32 visits;
	__u16 calls;	   /* that return to place.return_op */
	__u16 matches;	   /* those of them that name place.callee */
	__u8 rising;	   /* `at` is not to be entered */
	__u8 skipping;	   /* nor are its siblings */
	__u8 hides_marker; /* the statement holds another that was optimised out */
	__u8 doubt;
};

struct __attribute__((may_alias)) perl_cursor {
	__u64 stack, contexts, saves;
	__s32 index;
	__u32 phase;
	struct perl_place place;
	struct perl_search search;
	__u64 sub, name; /* of the context at `index` */
	struct walk_sending sending;
};

_Static_assert(sizeof(struct perl_cursor) <= sizeof(((struct walk *)0)->cursor), "too large");

WALK_INLINE struct perl_cursor *perl_cursor(struct walk *walk)
{
	return (void *)walk->cursor;
}

WALK_INLINE const struct perl_config *perl_config(const struct walk *walk)
{
	return (const void *)walk->config.data;
}

WALK_INLINE const struct perl_layout *perl_layout(const struct walk *walk)
{
	return &perl_config(walk)->layout;
}

WALK_INLINE int perl_is_marker_type(const struct walk *walk, __u64 type)
{
	return type == perl_layout(walk)->op_nextstate || type == perl_layout(walk)->op_dbstate;
}

/* Whether `op` starts a statement, and Perl notes it when it runs. */
WALK_INLINE int perl_is_live_marker(const struct walk *walk, const struct perl_op *op)
{
	return perl_is_marker_type(walk, op->bits & PERL_OP_TYPE_MASK);
}
