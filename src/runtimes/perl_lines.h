/*
 * Finds the statement that a Perl frame is in. The one that Perl last noted can be wrong: a lone
 * statement in a block has its marker optimised out, and a loop's condition runs under the marker
 * of the body's last statement. So the syntax tree is searched, one op a step, and only the first
 * time that a place is seen.
 */
#pragma once

#include "runtimes/perl_state.h"

#define PERL_MAX_VISITS 8192

WALK_INLINE int perl_is_nulled_marker(const struct walk *walk, const struct perl_op *op)
{
	return !(op->bits & PERL_OP_TYPE_MASK) && perl_is_marker_type(walk, op->target);
}

WALK_INLINE int perl_has_sibling(const struct walk *walk, const struct perl_op *op)
{
	return op->bits >> (perl_layout(walk)->sibling_bit & 15) & 1;
}

WALK_INLINE int perl_enter_phase(struct walk *walk, enum perl_phase phase)
{
	perl_cursor(walk)->phase = phase;
	return WALK_MORE;
}

/* Starts the search for the statement that holds `op`. */
WALK_INLINE int perl_find_statement_of(struct walk *walk, __u64 op)
{
	struct perl_search *search = &perl_cursor(walk)->search;

	search->at = search->node = op;
	return perl_enter_phase(walk, op ? PERL_FIND_PARENT : PERL_SEND_LINE);
}

/* Whether `op`, which runs just before a call, names the sub that was called. */
WALK_INLINE int perl_names_callee(struct walk *walk, const struct perl_op *op)
{
	const struct perl_place *place = &perl_cursor(walk)->place;
	__u64 value = op->operand, word, name;

	if (op->target || perl_config(walk)->thread_key)
		value = walk_word(walk, walk_word(walk, place->pad + PERL_VALUE_WORD) +
						8 * (op->target ?: op->operand));
	word = walk_word(walk, value + PERL_VALUE_WORD);
	/* A reference, a glob, or a method's name: `use utf8` keeps two copies of that. */
	if (word == place->callee || walk_word(walk, word + PERL_GLOB_SUB) == place->callee)
		return 1;
	name = walk_word(walk, word - sizeof(struct perl_name));
	return name && name == walk_word(walk, place->callee_name);
}

/* Calls in different branches can return to the same op; then the callee tells them apart. */
WALK_INLINE void perl_weigh_call(struct walk *walk, const struct perl_op *op)
{
	const struct perl_place *place = &perl_cursor(walk)->place;
	struct perl_search *search = &perl_cursor(walk)->search;
	__u64 type = op->bits & PERL_OP_TYPE_MASK;

	if (place->return_op && type == place->call_type && op->next == place->return_op) {
		search->calls++;
		search->node = search->at;
	} else if (type && search->node && op->next == search->node && place->callee &&
		   perl_names_callee(walk, op)) {
		search->matches++;
		search->next_node = search->node;
	}
}

WALK_INLINE int perl_choose_call(struct walk *walk)
{
	const struct perl_place *place = &perl_cursor(walk)->place;
	struct perl_search *search = &perl_cursor(walk)->search;

	search->doubt = search->hides_marker && search->calls != 1 && search->matches != 1;
	if (search->calls)
		return perl_find_statement_of(walk, search->next_node ?: search->node);
	/* The call is not in the noted statement, so it is in a loop's condition. */
	if (place->return_op)
		search->doubt = 0;
	return perl_find_statement_of(walk, place->return_op);
}

/* Visits the next op of the noted statement. Blocks that note their own are passed over. */
WALK_INLINE int perl_find_call(struct walk *walk, const struct perl_op *op)
{
	struct perl_search *search = &perl_cursor(walk)->search;

	if (!search->rising) {
		perl_weigh_call(walk, op);
		search->hides_marker |= perl_is_nulled_marker(walk, op);
		search->skipping |= perl_is_live_marker(walk, op);
		if (op->flags & PERL_OP_HAS_CHILDREN && op->operand) {
			search->at = op->operand;
			return WALK_MORE;
		}
	}
	if (search->at == search->root || !op->sibling)
		return perl_choose_call(walk);
	search->at = op->sibling;
	search->skipping &= perl_has_sibling(walk, op);
	search->rising = search->skipping || !perl_has_sibling(walk, op);
	return WALK_MORE;
}

/* Passes the node's later siblings, to reach its parent and so its first sibling. */
WALK_INLINE int perl_find_parent(struct walk *walk, const struct perl_op *op)
{
	struct perl_search *search = &perl_cursor(walk)->search;

	if (search->at == search->node && perl_is_live_marker(walk, op)) {
		search->marker = search->at;
		return perl_enter_phase(walk, PERL_SEND_LINE);
	}
	if (search->node == search->root || !op->sibling)
		return perl_enter_phase(walk, PERL_SEND_LINE);
	if (perl_has_sibling(walk, op)) {
		search->at = op->sibling;
		return WALK_MORE;
	}
	search->next_node = op->sibling;
	search->at = walk_word(walk, op->sibling + __builtin_offsetof(struct perl_op, operand));
	return perl_enter_phase(walk, PERL_FIND_MARKER);
}

/* Takes the last marker among the node's earlier siblings, or goes on from its parent. */
WALK_INLINE int perl_find_marker(struct walk *walk, const struct perl_op *op)
{
	struct perl_search *search = &perl_cursor(walk)->search;

	if (search->at == search->node || !perl_has_sibling(walk, op))
		return perl_find_statement_of(walk, search->marker ? 0 : search->next_node);
	if (perl_is_live_marker(walk, op) || perl_is_nulled_marker(walk, op))
		search->marker = search->at;
	search->at = op->sibling;
	return WALK_MORE;
}

/* One step of the search. Unless it ends with a marker, the noted statement is the answer. */
WALK_FUNCTION int perl_search(struct walk *walk)
{
	struct perl_cursor *cursor;
	struct perl_op op;

	if (!walk)
		return WALK_UNREADABLE;
	cursor = perl_cursor(walk);
	/* The smallest ops have no operand, and memory may end after them. */
	op.operand =
		walk_word(walk, cursor->search.at + __builtin_offsetof(struct perl_op, operand));
	if (walk_read(walk, &op, __builtin_offsetof(struct perl_op, operand), cursor->search.at) ||
	    ++cursor->search.visits > PERL_MAX_VISITS) {
		cursor->search.doubt = 1;
		cursor->search.marker = 0;
		return perl_enter_phase(walk, PERL_SEND_LINE);
	}
	if (cursor->phase == PERL_FIND_CALL)
		return perl_find_call(walk, &op);
	if (cursor->phase == PERL_FIND_PARENT)
		return perl_find_parent(walk, &op);
	return perl_find_marker(walk, &op);
}

/* Starts the search for the cursor's place, whose noted statement starts with `marker`. */
WALK_INLINE int perl_start_search(struct walk *walk, const struct perl_op *marker)
{
	struct perl_cursor *cursor = perl_cursor(walk);

	cursor->search = (struct perl_search){ .root = marker->sibling, .at = marker->sibling };
	if (cursor->place.op)
		return perl_find_statement_of(walk, cursor->place.op);
	return perl_enter_phase(walk,
				perl_has_sibling(walk, marker) ? PERL_FIND_CALL : PERL_SEND_LINE);
}
