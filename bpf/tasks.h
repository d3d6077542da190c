/* Who a task is, as offcpu sees it, and the start and end of tracing one. */
#pragma once

#include "bpf/state.h"

__u32 threads_begun;

static __always_inline struct upid *own_upid(struct pid *pid)
{
	return (void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       (__u64)own_level * bpf_core_type_size(struct upid);
}

/* The number of a struct pid in offcpu's namespace, or 0 if it has none there. */
__noinline __u32 pid_number(__u64 address)
{
	struct pid *pid = (struct pid *)address;
	struct upid *upid = own_upid(pid);

	if (BPF_CORE_READ(pid, level) < own_level ||
	    (__u64)BPF_CORE_READ(upid, ns) != own_namespace)
		return 0;
	return BPF_CORE_READ(upid, nr);
}

static __always_inline __u32 pid_of(struct task_struct *task)
{
	return own_level ? pid_number(address_of(task->group_leader->thread_pid))
			 : (__u32)task->tgid;
}

static __always_inline __u32 tid_of(struct task_struct *task)
{
	return own_level ? pid_number(address_of(task->thread_pid)) : (__u32)task->pid;
}

static __always_inline void name_copy(char *to, struct task_struct *task)
{
	__builtin_memcpy(to, task->comm, NAME_BYTES);
}

/* The field's width differs between kernels; its first byte does not. */
static __always_inline bool is_on_cpu(struct task_struct *task)
{
	__u8 on_cpu = 0;

	bpf_core_read(&on_cpu, 1, &task->on_cpu);
	return on_cpu;
}

/* Gives `task` its state. Hooks pass over it until its identity has a thread number. */
static __always_inline struct thread_state *thread_create(struct task_struct *task)
{
	struct thread_state *state =
		bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!state) {
		count(&counters.lost_threads);
		return NULL;
	}
	/* It was traced before, until it left the cgroup. */
	if (state->account.sequence && !state->identity.thread)
		__builtin_memset(state, 0, sizeof(*state));
	*trace_mark(task) = 1;
	state->identity.pid = pid_of(task);
	state->identity.tid = tid_of(task);
	state->identity.birth = task->group_leader->start_time;
	state->first_migrations = task->se.nr_migrations;
	return state;
}

static __always_inline void thread_begin(struct thread_state *state, struct task_struct *task,
					 enum phase phase)
{
	state->account.since = bpf_ktime_get_ns();
	state->began = state->read_until = state->account.since;
	if (!counters.first_began)
		counters.first_began = state->began;
	state->account.run_delay = task->sched_info.run_delay;
	state->account.phase = phase;
	state->account.sequence += 2;
	if (!state->identity.thread)
		state->identity.thread = __sync_fetch_and_add(&threads_begun, 1) + 1;
}

static __always_inline struct thread_state *traced_state(struct task_struct *task)
{
	struct thread_state *state = state_of(task);

	return state && state->identity.thread ? state : NULL;
}

/* Why a task that is off the CPU left it. */
static __always_inline __u32 sleep_flags(struct task_struct *task, __u32 task_state)
{
	if (task_state & (TASK_STOPPED | TASK_TRACED | TASK_FROZEN) ||
	    task->jobctl & JOBCTL_TRAP_FREEZE)
		return WAIT_STOPPED;
	if ((task_state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) != TASK_UNINTERRUPTIBLE)
		return 0;
	return WAIT_UNINTERRUPTIBLE | (BPF_CORE_READ_BITFIELD(task, in_iowait) ? WAIT_IO : 0);
}

/* Fills in all but the header and what depends on the phase in progress. */
static __always_inline void thread_describe(struct thread_record *record,
					    const struct thread_state *state,
					    struct task_struct *task)
{
	record->parent_pid = pid_of(task->real_parent);
	record->began = state->began;
	record->cpu = task->thread_info.cpu;
	record->migrations = task->se.nr_migrations - state->first_migrations;
	record->totals = state->account.totals;
	__builtin_memcpy(record->turns, state->loop.turns, sizeof(record->turns));
	bpf_core_read(record->affinity, sizeof(record->affinity), &task->cpus_mask);
	name_copy(record->name, task);
}

static __always_inline void thread_announce(const struct thread_state *state,
					    struct task_struct *task, enum record_kind kind)
{
	struct thread_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	if (!record) {
		count(&counters.lost_records);
		if (kind == RECORD_EXIT) {
			count(&counters.lost_exits);
			__sync_fetch_and_add(&counters.lost_exit_ns,
					     time_between(state->read_until, state->account.since));
		}
		return;
	}
	__builtin_memset(record, 0, sizeof(*record));
	header_fill(&record->header, state, kind, state->account.since);
	record->header.size = sizeof(*record);
	thread_describe(record, state, task);
	bpf_ringbuf_submit(record,
			   ring_used() > RING_WAKE_BYTES ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}
