/* Follows traced threads through fork, exec and waiting for children. */
#pragma once

#include "bpf/scope.h"
#include "bpf/walk.h"

static __always_inline bool is_born_target(struct task_struct *parent, struct task_struct *child)
{
	if (settings.scope == SCOPE_PROCESSES)
		return traced_state(parent);
	return settings.scope != SCOPE_THREADS && controls.window_open && is_target(child);
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
	struct task_struct *child = (struct task_struct *)arguments[1];
	struct task_struct *parent = (struct task_struct *)arguments[0];
	struct thread_state *state;

	if (!is_born_target(parent, child) || bpf_ktime_get_ns() > controls.window_end)
		return 0;
	state = thread_create(child);
	if (!state)
		return 0;
	state->flags = WAIT_PREEMPTED;
	thread_begin(state, child, PHASE_RUNNABLE);
	if (state->identity.pid != pid_of(parent))
		walk_config_inherit(pid_of(parent), state->identity.pid);
	thread_announce(state, child, RECORD_FORK);
	return 0;
}

/* The command line is copied now, as it is gone by the time the process's exit wakes another. */
SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	struct thread_state *state = traced_state(task);
	struct exec_record record;
	__u64 size;

	if (!state && controls.launch_pid && pid_of(task) == controls.launch_pid) {
		controls.launch_pid = 0;
		state = thread_create(task);
		if (state)
			thread_begin(state, task, PHASE_ON_CPU);
	}
	if (!state)
		return 0;
	state->identity.tid = state->identity.pid;
	state->loop.key = 0;
	state->loop.turn.start = 0;
	state->trail.start = 0;
	header_fill(&record.header, state, RECORD_EXEC, bpf_ktime_get_ns());
	bpf_map_delete_elem(&walk_configs, &record.header.pid);
	name_copy(record.name, task);
	__builtin_memset(record.command, 0, sizeof(record.command));
	size = bounded(task->mm->arg_end - task->mm->arg_start, COMMAND_BYTES);
	bpf_probe_read_user(record.command, size, (void *)task->mm->arg_start);
	if (ring_send(&record.header, offsetof(struct exec_record, command) + size, true))
		count(&counters.lost_execs);
	return 0;
}

/* This fires for WNOHANG too, which marks the sleep that follows as polling for the child. */
SEC("tp_btf/sched_process_wait")
int on_child_wait(__u64 *arguments)
{
	struct thread_state *state = state_of(bpf_get_current_task_btf());

	if (state)
		state->polled_child = pid_number(address_of((void *)arguments[0]));
	return 0;
}
