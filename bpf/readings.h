/* A pass over all tasks: it starts tracing the targets, and reports on threads as they are now. */
#pragma once

#include "bpf/scheduler.h"
#include "bpf/scope.h"

#define ATTEMPTS 3

SCRATCH(readings, struct thread_record, 1);
SCRATCH(accounts, struct account, 1); /* too large for the stack that 6.1 allows */

static __always_inline void seed(struct thread_state *state, struct task_struct *task)
{
	__u32 task_state = task->__state;
	enum phase phase = task_state ? PHASE_BLOCKED : PHASE_RUNNABLE;

	state->flags = WAIT_CLIPPED | (task_state ? sleep_flags(task, task_state)
						  : WAIT_PREEMPTED | quota_note(state, task));
	thread_begin(state, task, is_on_cpu(task) ? PHASE_ON_CPU : phase);
	state->account.totals.waits = state->account.phase == PHASE_BLOCKED;
	state->seeded = state->account.sequence;
}

/* A switch can come between a look at the task and the hooks' first sight of its state. */
static __always_inline bool seeded_wrongly(const struct thread_state *state,
					   struct task_struct *task)
{
	return state->seeded == state->account.sequence &&
	       (state->account.phase == PHASE_ON_CPU) != is_on_cpu(task);
}

/* Returns the task's state if it is traced now. */
static __always_inline struct thread_state *seed_if_due(struct task_struct *task)
{
	struct thread_state *state = traced_state(task);

	if (state && !seeded_wrongly(state, task)) {
		state->seeded = 0;
		return state;
	}
	if (!state && is_target(task))
		state = thread_create(task);
	if (state)
		seed(state, task);
	return state;
}

/*
 * This comes once for all the threads of a process. The one that it names is traced at once, as it
 * may be about to exec; a reading then finds the others, and drops those that have left.
 */
SEC("tp_btf/cgroup_attach_task")
int on_move(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[2];
	struct thread_state *state = traced_state(task);
	__u64 now = bpf_ktime_get_ns();
	struct record_header record;

	if (!controls.window_open || now > controls.window_end)
		return 0;
	if (!state && !task->exit_state)
		state = seed_if_due(task);
	if (state || task->exit_state)
		count(&counters.moves);
	if (!state)
		return 0;
	header_fill(&record, state, RECORD_MOVE, now);
	ring_send(&record, sizeof(record), true);
	return 0;
}

/* How long a task that is off the CPU has been runnable, as of its CPU's last tick. */
static __always_inline __u64 queued_so_far(const struct account *account, struct task_struct *task)
{
	__u64 queued_at = task->sched_info.last_queued;
	__u64 queued_ns = time_between(account->run_delay, task->sched_info.run_delay);

	if (queued_at && !task->__state && bpf_core_field_exists(task->se.cfs_rq))
		queued_ns += time_between(queued_at, BPF_CORE_READ(task, se.cfs_rq, rq, clock));
	return queued_ns;
}

static __always_inline void open_wait_send(struct seq_file *out, struct thread_state *state,
					   struct task_struct *task, const struct absence *absence,
					   const struct thread_record *reading)
{
	struct draft *draft = draft_begin(state, task, CONTEXT_READING);
	struct wait_record *record;
	long size;

	if (!draft)
		return;
	record = &draft->record;
	wait_describe(draft, state, task, absence, CONTEXT_READING);
	record->header.kind = RECORD_OPEN_WAIT;
	record->header.time = reading->header.time;
	record->sequence = reading->sequence;
	record->runs = task->sched_info.pcount;
	barrier();
	if (state->account.sequence != reading->sequence)
		return;
	size = bpf_get_task_stack(task, record->kernel, sizeof(record->kernel), 0);
	record->kernel_depth = size > 0 ? size / sizeof(__u64) : 0;
	if (task->mm && record->registers.value[REG_IP])
		record->stack_end = stack_end_of(task, &record->registers);
	if (record->runqueue_ns && bpf_core_field_exists(task->se.cfs_rq))
		holder_describe(record, (__u64)BPF_CORE_READ(task, se.cfs_rq, rq, curr));
	record->header.size = wait_record_size(record);
	/* When the buffer is full the kernel runs this task again, so nothing may change then. */
	if (bpf_seq_write(out, record, wait_record_size(record)))
		return;
	state->claimed = reading->sequence;
	controls.describe_most--;
}

SEC("iter.s/task")
int on_reading(struct bpf_iter__task *iterator)
{
	struct thread_record *reading = scratch(&readings, 0);
	struct account *account = scratch(&accounts, 0);
	struct task_struct *task = iterator->task;
	struct thread_state *state;
	struct absence absence;
	__u64 now;

	if (!task || !reading || !account)
		return 0;
	if (controls.seeding == SEED_LIST) {
		__u32 pid = pid_of(task);

		if (!task->exit_state && is_target(task))
			bpf_seq_write(iterator->meta->seq, &pid, sizeof(pid));
		return 0;
	}
	state = controls.seeding >= SEED_TRACE && !task->exit_state ? seed_if_due(task)
								    : traced_state(task);
	if (!state || (controls.seeding == SEED_MOVES && !state->seeded && is_target(task)))
		return 0;

	for (int attempt = 0;; attempt++) {
		account->sequence = state->account.sequence;
		barrier();
		__builtin_memcpy(&account->totals, &state->account.totals, sizeof(account->totals));
		account->since = state->account.since;
		account->run_delay = state->account.run_delay;
		account->phase = state->account.phase;
		now = bpf_ktime_get_ns();
		if (account_is_current(account, &state->account))
			break;
		if (attempt == ATTEMPTS)
			return 1; /* asks the kernel to come back to this task */
	}
	absence = account_close(account, now, controls.window_end, queued_so_far(account, task),
				state->flags & WAIT_THROTTLED);
	thread_describe(reading, state, task);
	header_fill(&reading->header, state, RECORD_READING, account->since);
	reading->header.size = sizeof(*reading);
	reading->phase = account->phase;
	reading->sequence = account->sequence;
	reading->queued_ns = absence.runqueue_ns;
	reading->totals = account->totals;
	reading->turn = turn_so_far(&state->loop, &account->totals);
	if (bpf_seq_write(iterator->meta->seq, reading, sizeof(*reading)))
		return 0;
	state->read_until = account->since;
	if (account->phase != PHASE_ON_CPU && absence.start < controls.describe_before &&
	    controls.describe_most && state->claimed != account->sequence)
		open_wait_send(iterator->meta->seq, state, task, &absence, reading);
	if (controls.seeding != SEED_MOVES || is_target(task))
		return 0;
	reading->header.kind = RECORD_EXIT;
	if (!bpf_seq_write(iterator->meta->seq, reading, sizeof(*reading)))
		state->identity.thread = 0;
	return 0;
}
