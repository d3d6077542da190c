/* Walks the contexts of a Perl interpreter. See walk.h. */
#pragma once

#include "runtimes/perl_lines.h"

/* Where glibc keeps the values of a thread's first 32 keys, 16 bytes apart. */
#define PERL_KEY_VALUES 0x318
#define PERL_MAX_PATH_WORDS 32
#define PERL_ADVANCES_PER_STEP 8

WALK_INLINE int perl_enter_stack(struct walk *walk, __u64 address)
{
	struct perl_cursor *cursor = perl_cursor(walk);
	struct perl_stack *stack = walk_spare(walk);

	if (walk_read(walk, stack, sizeof(*stack), address))
		return WALK_UNREADABLE;
	cursor->stack = address;
	cursor->contexts = stack->contexts;
	cursor->index = stack->top;
	return WALK_MORE;
}

/* The thread's interpreter, or 0. Where keys are not glibc's, only the first is found. */
WALK_INLINE __u64 perl_interpreter(struct walk *walk)
{
	const struct perl_config *config = perl_config(walk);
	__u64 key = walk_u32(walk, config->thread_key), interpreter = 0;

	if (key < 32)
		interpreter = walk_word(walk, walk->registers.thread_pointer + PERL_KEY_VALUES +
						      16 * key);
	if (walk->tid == walk->pid &&
	    !walk_word(walk, walk_word(walk, interpreter + config->stack)))
		return walk_word(walk, config->first_interpreter);
	return interpreter;
}

WALK_FUNCTION int perl_begin(struct walk *walk)
{
	const struct perl_config *config;
	struct perl_cursor *cursor;
	__u64 interpreter = 0, stack;

	if (!walk)
		return WALK_UNREADABLE;
	config = perl_config(walk);
	cursor = perl_cursor(walk);
	if (config->thread_key && !(interpreter = perl_interpreter(walk)))
		return WALK_DONE;
	stack = walk_word(walk, interpreter + config->stack);
	if (!stack)
		return WALK_DONE;
	walk->trail = (struct walk_trail){ .start = interpreter + config->statement, .hops = 1 };
	cursor->saves = walk_word(walk, interpreter + config->saves);
	cursor->place.statement = walk_word(walk, interpreter + config->statement);
	cursor->place.op = walk_word(walk, interpreter + config->op);
	return perl_enter_stack(walk, stack);
}

/* Sends a name's bytes, NUL and flags. */
WALK_INLINE void perl_send_name(struct walk *walk, __u32 part, __u64 name)
{
	if (name)
		walk_send_part(
			walk, &perl_cursor(walk)->sending, part, name + sizeof(struct perl_name),
			walk_u32(walk, name + __builtin_offsetof(struct perl_name, length)) + 2);
}

/* A size that takes in the NUL of a C string, and no page beyond it unless it is very long. */
WALK_FUNCTION int perl_string_size(struct walk *walk, __u64 address)
{
	const __u64 ones = 0x0101010101010101;
	__u64 at = address & ~7ULL, before = (1ULL << (address & 7) * 8) - 1;

	if (!walk)
		return 0;
	for (int i = 0; i < PERL_MAX_PATH_WORDS; i++, before = 0) {
		__u64 word = walk_word(walk, at) | before;

		at += 8;
		if ((word - ones) & ~word & ones << 7)
			return at - address;
	}
	return WALK_MAX_BLOB;
}

WALK_FUNCTION int perl_send_line(struct walk *walk)
{
	struct perl_cursor *cursor;
	__u64 marker, file;

	if (!walk)
		return WALK_UNREADABLE;
	cursor = perl_cursor(walk);
	marker = cursor->search.marker ?: cursor->place.statement;
	file = walk_word(walk, marker + perl_layout(walk)->statement_file);
	/* Without threads the file is a glob, named "_<" and the path. */
	if (!perl_config(walk)->thread_key)
		file = walk_word(walk, walk_word(walk, file) + perl_layout(walk)->glob_name) +
		       sizeof(struct perl_name) + 2;
	if (cursor->search.doubt)
		walk_send_part(walk, &cursor->sending, PERL_PART_DOUBT, marker, 1);
	walk_send_part(walk, &cursor->sending, PERL_PART_FILE, file, perl_string_size(walk, file));
	walk_send_part(walk, &cursor->sending, PERL_PART_LINE,
		       marker + __builtin_offsetof(struct perl_op, line), 4);
	walk_finish_sending(walk, &cursor->sending);
	return perl_enter_phase(walk, PERL_LEAVE_CONTEXT);
}

WALK_INLINE __u64 perl_stash_name(struct walk *walk, __u64 stash)
{
	const struct perl_layout *layout = perl_layout(walk);
	__u64 body = walk_word(walk, stash), aux = body + layout->stash_aux, name;

	if (!layout->stash_aux)
		aux = walk_word(walk, stash + PERL_VALUE_WORD) +
		      8 * (walk_word(walk, body + layout->stash_max) + 1);
	name = walk_word(walk, aux + layout->aux_name);
	return walk_u32(walk, aux + layout->aux_name_count) ? walk_word(walk, name) : name;
}

/* Notes the name of the cursor's sub, and returns its package. Either may be 0. */
WALK_INLINE __u64 perl_name_sub(struct walk *walk, __u64 body)
{
	const struct perl_layout *layout = perl_layout(walk);
	struct perl_cursor *cursor = perl_cursor(walk);
	__u64 flags = walk_u32(walk, body + layout->sub_flags);
	__u64 glob = walk_word(walk, body + layout->sub_glob), stash;

	if (flags & PERL_SUB_NAMED) {
		cursor->name = glob;
		stash = walk_word(walk, body + layout->sub_stash);
	} else {
		glob = walk_word(walk, glob);
		cursor->name = walk_word(walk, glob + layout->glob_name);
		stash = walk_word(walk, glob + layout->glob_stash);
	}
	return flags & PERL_SUB_LEXICAL ? 0 : stash;
}

/* Pushes the frame that stands at the cursor's place, in the cursor's sub if it has one. */
WALK_FUNCTION int perl_push(struct walk *walk, __u32 flags)
{
	struct walk_frame *frame;
	const struct perl_layout *layout;
	struct perl_cursor *cursor;
	struct perl_place *place;
	__u64 stash = 0, body;
	struct perl_op *marker;

	if (!walk)
		return WALK_UNREADABLE;
	layout = perl_layout(walk);
	cursor = perl_cursor(walk);
	place = &cursor->place;
	marker = walk_spare(walk);
	cursor->phase = PERL_LEAVE_CONTEXT;
	cursor->name = 0;
	if (cursor->sub)
		stash = perl_name_sub(walk, walk_word(walk, cursor->sub));
	if (walk_read(walk, marker, sizeof(*marker), place->statement) && place->statement)
		return WALK_UNREADABLE;
	/* All files being compiled share one dummy statement, whose line is the innermost's. */
	if (!perl_is_live_marker(walk, marker))
		return WALK_MORE;

	frame = walk_start_sending(&cursor->sending);
	frame->flags = flags;
	frame->code = place->statement;
	frame->tag = walk_mix(0, (__u64)marker->line << 32 |
					 walk_u32(walk, frame->code + layout->statement_sequence));
	frame->tag = walk_mix(walk_mix(frame->tag, place->op), place->return_op);
	frame->tag = walk_mix(walk_mix(frame->tag, cursor->name), stash);
	if (place->callee) {
		/* Unlike its address, a sub's code is shared by all its closures. */
		body = walk_word(walk, place->callee);
		frame->tag = walk_mix(frame->tag, walk_word(walk, body + layout->sub_root));
	}
	if (walk_push(walk, frame) == WALK_CUT)
		return WALK_CUT;
	if (walk_knows(walk, frame->code, frame->tag))
		return WALK_MORE;
	perl_send_name(walk, PERL_PART_NAME, cursor->name);
	if (stash)
		perl_send_name(walk, PERL_PART_PACKAGE, perl_stash_name(walk, stash));
	return perl_start_search(walk, marker);
}

WALK_INLINE __u64 perl_context_address(struct walk *walk)
{
	const struct perl_cursor *cursor = perl_cursor(walk);

	return cursor->contexts + (__u64)cursor->index * perl_layout(walk)->context_size;
}

WALK_INLINE int perl_stack_is(struct walk *walk, __u32 type)
{
	return walk_u32(walk, perl_cursor(walk)->stack + perl_layout(walk)->stack_type) == type;
}

/* The kind of frame that a context is, or PERL_KINDS for a loop, a block or an `eval {}`. */
WALK_INLINE __u32 perl_context_kind(struct walk *walk, const struct perl_context *context)
{
	const struct perl_layout *layout = perl_layout(walk);
	__u16 op = context->detail >> 7;

	switch (context->type & PERL_CONTEXT_TYPE_MASK) {
	case PERL_CONTEXT_SUB:
	case PERL_CONTEXT_FORMAT:
		return PERL_SUB;
	case PERL_CONTEXT_EVAL:
		if (op == layout->op_require || op == layout->op_dofile)
			return PERL_FILE;
		return op == layout->op_entereval ? PERL_EVAL : PERL_KINDS;
	case PERL_CONTEXT_SORT:
		return perl_stack_is(walk, PERL_STACK_SORT) ? PERL_SORT : PERL_KINDS;
	case PERL_CONTEXT_DEFER:
		return PERL_DEFER;
	default:
		return PERL_KINDS;
	}
}

WALK_INLINE int perl_leave_stack(struct walk *walk)
{
	struct perl_cursor *cursor = perl_cursor(walk);
	__u64 previous =
		walk_word(walk, cursor->stack + __builtin_offsetof(struct perl_stack, previous));

	if (previous)
		return perl_enter_stack(walk, previous);
	if (!perl_stack_is(walk, PERL_STACK_MAIN))
		return WALK_UNREADABLE;
	cursor->sub = cursor->stack = 0;
	return perl_push(walk, PERL_PROGRAM | PERL_FROM_C);
}

/* Looks at one context, for the sub or file that the cursor's place is in. */
WALK_FUNCTION int perl_next_context(struct walk *walk)
{
	struct perl_context *context;
	struct perl_cursor *cursor;
	__u64 address;
	__u32 kind;

	if (!walk)
		return WALK_UNREADABLE;
	cursor = perl_cursor(walk);
	if (cursor->index < 0)
		return perl_leave_stack(walk);
	/* It stays in scratch for perl_leave_context(). */
	context = (void *)walk->scratch;
	address = perl_context_address(walk);
	if (walk_read(walk, context, sizeof(*context), address))
		return WALK_UNREADABLE;
	kind = perl_context_kind(walk, context);
	if (kind == PERL_KINDS) {
		cursor->index--;
		return WALK_MORE;
	}
	if (kind == PERL_SORT || kind == PERL_DEFER)
		context->return_op = 0;
	cursor->sub =
		kind == PERL_SUB ? walk_word(walk, address + perl_layout(walk)->context_sub) : 0;
	/* A sub that is returning has already been taken out of its context. */
	if (kind == PERL_SUB && !cursor->sub)
		return perl_enter_phase(walk, PERL_LEAVE_CONTEXT);
	if (kind == PERL_SUB && !walk->result.count &&
	    context->statement == cursor->place.statement)
		kind |= PERL_IN_PASSING;
	return perl_push(walk, context->return_op ? kind : kind | PERL_FROM_C);
}

/* C code that calls a sub saves the running op just before the context, or just after it. */
WALK_INLINE __u64 perl_saved_op(struct walk *walk, const struct perl_context *context)
{
	const struct perl_layout *layout = perl_layout(walk);
	__u64 entry = perl_cursor(walk)->saves + 8 * (__u64)context->saves;

	if (!(context->type & layout->context_multicall))
		entry -= 16;
	return walk_word(walk, entry + 8) == layout->saved_op ? walk_word(walk, entry) : 0;
}

/* Moves the cursor's place to where the context was entered from. */
WALK_FUNCTION int perl_leave_context(struct walk *walk)
{
	const struct perl_context *context;
	const struct perl_layout *layout;
	struct perl_cursor *cursor;
	struct perl_place *place;

	if (!walk)
		return WALK_UNREADABLE;
	layout = perl_layout(walk);
	cursor = perl_cursor(walk);
	if (!cursor->stack)
		return WALK_DONE;
	context = (const void *)walk->scratch;
	place = &cursor->place;
	*place = (struct perl_place){ context->statement, .return_op = context->return_op };
	if (cursor->sub && context->return_op) {
		place->call_type = layout->op_entersub;
		place->callee = cursor->sub;
		place->callee_name = cursor->name;
		place->pad = walk_word(walk, perl_context_address(walk) + layout->context_pad);
	} else if (cursor->sub) {
		place->op = perl_saved_op(walk, context);
	} else if (context->return_op) {
		place->call_type = context->detail >> 7;
	}
	cursor->index--;
	return perl_enter_phase(walk, PERL_NEXT_CONTEXT);
}

WALK_FUNCTION int perl_step(struct walk *walk)
{
	int status = WALK_MORE;

	if (!walk)
		return WALK_UNREADABLE;
	for (int i = 0; i < PERL_ADVANCES_PER_STEP && status == WALK_MORE; i++) {
		__u32 phase = perl_cursor(walk)->phase;

		if (phase == PERL_NEXT_CONTEXT)
			status = perl_next_context(walk);
		else if (phase == PERL_LEAVE_CONTEXT)
			status = perl_leave_context(walk);
		else if (phase == PERL_SEND_LINE)
			status = perl_send_line(walk);
		else
			status = perl_search(walk);
	}
	return status;
}
