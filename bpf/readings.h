/* A pass over all tasks: it starts tracing the targets, and reports on threads as they are now. */
#pragma once

#include "bpf/scheduler.h"

#define MAX_ANCESTORS 256
#define ATTEMPTS 3

/* The pids, or tids, that the user named. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); /* set before loading */
	__type(key, __u32);
	__type(value, __u8);
} targets SEC(".maps");

SCRATCH(readings, struct thread_record, 1);
SCRATCH(accounts, struct account, 1); /* too large for the stack that 6.1 allows */

struct ancestry {
	struct task_struct *task;
	bool found;
};

static long ancestor_step(__u32 index, struct ancestry *ancestry)
{
	struct task_struct *task = ancestry->task;
	__u32 pid = pid_number((__u64)BPF_CORE_READ(task, group_leader, thread_pid));

	if (!pid || pid == settings.own_pid)
		return 1;
	ancestry->found = bpf_map_lookup_elem(&targets, &pid);
	ancestry->task = BPF_CORE_READ(task, real_parent);
	return ancestry->found ? 1 : 0;
}

static __always_inline bool is_target(struct task_struct *task)
{
	struct ancestry ancestry = { task, false };

	if (settings.scope == SCOPE_THREADS)
		return scratch(&targets, tid_of(task));
	bpf_loop(MAX_ANCESTORS, ancestor_step, &ancestry, 0);
	return ancestry.found;
}

/* The reader is offcpu itself. */
static __always_inline void namespace_learn(void)
{
	struct pid *pid = bpf_get_current_task_btf()->thread_pid;
	struct upid *upid = (void *)BPF_CORE_READ(bpf_get_current_task_btf(), thread_pid) +
			    bpf_core_field_offset(struct pid, numbers) +
			    (__u64)pid->level * bpf_core_type_size(struct upid);

	own_level = pid->level;
	own_namespace = (__u64)BPF_CORE_READ(upid, ns);
}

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
	if (!own_namespace)
		namespace_learn();
	if (controls.seeding == SEED_LIST) {
		__u32 pid = pid_of(task);

		if (!task->exit_state && is_target(task))
			bpf_seq_write(iterator->meta->seq, &pid, sizeof(pid));
		return 0;
	}
	state = state_of(task);
	if (controls.seeding == SEED_TRACE && !task->exit_state) {
		if (!state && is_target(task))
			state = thread_create(task);
		if (state && (!state->account.sequence || seeded_wrongly(state, task)))
			seed(state, task);
	}
	if (!state || !state->identity.thread)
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
	return 0;
}
