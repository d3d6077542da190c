/* Times each turn of an event loop: from when its poll call has an answer to its next call. */
#pragma once

#include "bpf/calls.h"

/* How long a set that was no loop's is taken to stay so, and the least time between looks. */
#define REJECTION_NS 100000000
#define LOOK_INTERVAL_NS 200000

/* The turn so far, given the thread's totals now. */
static __always_inline struct turn turn_so_far(const struct loop *loop,
					       const struct thread_totals *totals)
{
	return (struct turn){
		.start = loop->turn.start,
		.on_cpu_ns = totals->on_cpu_ns - loop->turn.on_cpu_ns,
		.runqueue_ns = totals->runqueue_ns - loop->turn.runqueue_ns,
		.blocked_ns = totals->blocked_ns - loop->turn.blocked_ns,
		.kept_waiting = loop->turn.kept_waiting,
	};
}

/* A turn that follows a sleep begins with its wait for a CPU. */
static __always_inline void turn_begin(struct loop *loop, const struct account *account,
				       __u64 queued_ns)
{
	const struct thread_totals *totals = &account->totals;

	loop->turn = (struct turn){
		.start = account->since - queued_ns,
		.on_cpu_ns = totals->on_cpu_ns,
		.runqueue_ns = totals->runqueue_ns - queued_ns,
		.blocked_ns = totals->blocked_ns,
	};
}

/* The account must be closed up to the turn's end. `ready` descriptors were waiting by then. */
static __always_inline void turn_end(struct thread_state *state, const struct account *account,
				     __u32 ready)
{
	__u64 length = time_between(state->loop.turn.start, account->since);
	struct stall_record stall;

	if (!state->loop.turn.start || !length)
		return;
	state->loop.turns[bounded(bit_length(length >> 10), TURN_BUCKETS - 1)]++;
	if (length < settings.stall_ns)
		return;
	header_fill(&stall.header, state, RECORD_STALL, account->since);
	stall.turn = turn_so_far(&state->loop, &account->totals);
	if (ready > stall.turn.kept_waiting)
		stall.turn.kept_waiting = ready;
	ring_send(&stall.header, sizeof(stall), false);
}

/* The thread goes to sleep: in its loop's own call, or in the middle of a turn. */
static __always_inline void loop_note_sleep(struct thread_state *state, struct task_struct *task)
{
	if (poll_key(regs_of(task)) != state->loop.key) {
		state->flags |= state->loop.turn.start ? WAIT_IN_TURN : 0;
		return;
	}
	if (!state->loop.in_poll)
		turn_end(state, &state->account, 0);
	state->loop.turn.start = 0;
	state->loop.in_poll = true;
	state->flags |= WAIT_LOOP;
}

/* By the time that select returns, its sets hold only what is ready: a sleep shows them whole. */
static __always_inline void loop_note_sighting(struct thread_state *state, struct task_struct *task,
					       const struct wait_record *record)
{
	if (!(record->flags & WAIT_LOOP))
		return;
	if (!(state->flags & WAIT_LOOP))
		state->loop.sighted_key = poll_key(regs_of(task));
	else if (record->flags & (WAIT_LISTENS | WAIT_MORE_FILES))
		state->loop.certain = true;
}

static __always_inline bool looks_like_loop(struct thread_state *state, struct task_struct *task,
					    __u64 key, __u64 now)
{
	struct loop *loop = &state->loop;
	struct draft *draft;

	if (now - loop->asked_at < (key == loop->rejected_key ? REJECTION_NS : LOOK_INTERVAL_NS))
		return false;
	loop->asked_at = now;
	draft = draft_begin(state, task, CONTEXT_LOOP);
	if (!draft)
		return false;
	call_describe(draft, task, CONTEXT_LOOP);
	if (!(draft->record.flags & WAIT_LOOP))
		loop->rejected_key = key;
	return draft->record.flags & WAIT_LOOP;
}

/* Whether the poll call now returning, which is new to this thread, is an event loop's. */
static __always_inline bool loop_discover(struct thread_state *state, struct task_struct *task,
					  __u64 key, __u64 now)
{
	struct loop *loop = &state->loop;
	struct loop_record found;

	if (key != loop->sighted_key && !looks_like_loop(state, task, key, now))
		return false;
	header_fill(&found.header, state, RECORD_LOOP, now);
	found.key = key;
	/* A loop that user space has not heard of must be found again. */
	if (ring_send(&found.header, sizeof(found), false))
		return false;
	loop->sighted_key = 0;
	/* This call's sleep, if any, was taken for part of a turn. */
	loop->turn.start = 0;
	loop->key = key;
	loop->certain = false;
	loop->sp = regs_of(task)->sp;
	return true;
}

static __always_inline void loop_note_return(struct thread_state *state, struct task_struct *task,
					     __u64 key, long result)
{
	__u32 ready = result > 0 ? result : 0;

	if (key != state->loop.key && !loop_discover(state, task, key, bpf_ktime_get_ns()))
		return;
	if (!state->loop.in_poll || !state->loop.turn.start) {
		/* This hook can be preempted, so it leaves the account to the scheduler's. */
		struct account account = state->account;

		account_close(&account, bpf_ktime_get_ns(), controls.window_end, 0, false);
		if (account_is_current(&account, &state->account))
			turn_end(state, &account, ready);
		else
			account = state->account;
		turn_begin(&state->loop, &account, 0);
	}
	state->loop.in_poll = false;
	state->loop.turn.kept_waiting = ready ? ready - 1 : 0;
}
