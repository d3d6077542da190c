/* Why a runnable thread had no CPU: who held it, or which quota ran out. */
#pragma once

#include "bpf/paths.h"
#include "bpf/tasks.h"

#define RECENT_RUNS 8
#define MAX_GROUP_DEPTH 16
#define NO_QUOTA (~0ULL)

/* A quota is refilled in periods of at least this. */
#define LEAST_THROTTLE_NS 1000000

/* The last tasks to leave one CPU, traced or not. */
struct recent_runs {
	__u64 count;
	__u64 switched_to, switched_at; /* the last switch; the time is 0 unless its hook read it */
	struct {
		__u64 task, arrival; /* by the runqueue's clock */
	} runs[RECENT_RUNS];
};

SCRATCH(recent_runs, struct recent_runs, 1);

static __always_inline void run_note(struct task_struct *task, struct task_struct *next, __u64 now)
{
	struct recent_runs *recent = scratch(&recent_runs, 0);
	__u64 slot;

	if (!recent)
		return;
	recent->switched_at = now;
	recent->switched_to = (__u64)next;
	slot = recent->count++ % RECENT_RUNS;
	recent->runs[slot].task = (__u64)task;
	recent->runs[slot].arrival = task->sched_info.last_arrival;
}

/* When the current task got this CPU. Reading the clock is among the dearest steps of a hook. */
static __always_inline __u64 arrival_time(const struct account *account, struct task_struct *task)
{
	struct recent_runs *recent = scratch(&recent_runs, 0);
	if (!recent || recent->switched_to != (__u64)task || recent->switched_at <= account->since)
		return bpf_ktime_get_ns();
	return recent->switched_at;
}

/* A task that has exited since may be freed: these reads are safe, and then give no pid. */
__noinline int holder_describe(struct wait_record *record, __u64 address)
{
	struct task_struct *task = (struct task_struct *)address;

	if (!record || !BPF_CORE_READ(task, pid))
		return 0;
	record->holder.pid = pid_number((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
	record->holder.tid = pid_number((__u64)BPF_CORE_READ(task, thread_pid));
	BPF_CORE_READ_INTO(&record->holder.name, task, comm);
	return 0;
}

/* Picks whoever ran at a random moment of the wait, so each is named in proportion. */
static __always_inline void holder_find(struct wait_record *record, struct task_struct *task)
{
	struct recent_runs *recent = scratch(&recent_runs, 0);
	__u64 moment, holder = 0;

	if (!recent || !record->runqueue_ns)
		return;
	moment = task->sched_info.last_arrival - budget_random() % record->runqueue_ns;
	for (__u64 back = 1; back <= RECENT_RUNS; back++) {
		__u64 slot = (recent->count - back) % RECENT_RUNS;

		holder = recent->runs[slot].task;
		if (recent->runs[slot].arrival <= moment)
			break;
	}
	if (holder != (__u64)task)
		holder_describe(record, holder);
}

/*
 * Called as a thread becomes runnable. Newer kernels throttle a task and mark it; older ones take
 * its whole group's queue off the CPU, which can also happen later, while it stands in that queue.
 */
static __always_inline __u32 quota_note(struct thread_state *state, struct task_struct *task)
{
	struct cfs_rq *queue = NULL;

	if (bpf_core_field_exists(task->throttled))
		return task->throttled ? WAIT_THROTTLED : 0;
	if (!bpf_core_field_exists(queue->throttled_clock_pelt_time))
		return 0;
	queue = task->se.cfs_rq;
	state->quota_rq = (__u64)queue;
	state->quota_ns = queue->throttled_clock_pelt_time;
	return queue->throttle_count ? WAIT_THROTTLED : 0;
}

static __always_inline bool was_throttled(const struct thread_state *state, __u64 queued_ns)
{
	struct cfs_rq *queue = (struct cfs_rq *)state->quota_rq;

	if (state->flags & WAIT_THROTTLED)
		return true;
	if (!bpf_core_field_exists(queue->throttled_clock_pelt_time) || !queue ||
	    queued_ns < LEAST_THROTTLE_NS)
		return false;
	return BPF_CORE_READ(queue, throttled_clock_pelt_time) > state->quota_ns + queued_ns / 2;
}

struct group_walk {
	struct quota_record *quota;
	struct task_group *group;
};

/* The group at fault is the innermost that has a quota and has ever run out of it. */
static long group_step(__u32 index, struct group_walk *walk)
{
	struct task_group *group = walk->group;
	struct quota_record *quota = walk->quota;
	__u64 quota_ns = BPF_CORE_READ(group, cfs_bandwidth.quota);

	walk->group = BPF_CORE_READ(group, parent);
	if (!walk->group)
		return 1;
	if (quota_ns != NO_QUOTA && !quota->times_exhausted) {
		quota->times_exhausted = BPF_CORE_READ(group, cfs_bandwidth.nr_throttled);
		quota->quota_ns = quota_ns;
		quota->period_ns = BPF_CORE_READ(group, cfs_bandwidth.period);
		quota->group.size = 0;
	}
	return path_add(&quota->group, (__u64)BPF_CORE_READ(group, css.cgroup, kn, name)) ? 1 : 0;
}

static __always_inline void quota_describe(struct quota_record *quota, struct task_struct *task)
{
	struct group_walk walk = { quota, NULL };

	if (!bpf_core_field_exists(walk.group->cfs_bandwidth))
		return;
	walk.group = BPF_CORE_READ(task, sched_task_group);
	quota->group.form = PATH_WALKED;
	bpf_loop(MAX_GROUP_DEPTH, group_step, &walk, 0);
}
