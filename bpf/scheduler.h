/* The three hooks that every switch passes through. Most of offcpu's cost is here. */
#pragma once

#include "bpf/contention.h"
#include "bpf/loops.h"
#include "bpf/place.h"
#include "bpf/stack.h"

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[1];
	struct thread_state *state = traced_state(task);
	__u64 now = state ? bpf_ktime_get_ns() : 0;
	__u32 task_state;

	run_note(task, (struct task_struct *)arguments[2], now);
	if (!state)
		return 0;
	/* A preempted task is runnable, whatever its state says. */
	task_state = (__u8)arguments[0] ? 0 : task->__state;
	if (account_leave(&state->account, now, controls.window_end, task->sched_info.run_delay,
			  task_state ? PHASE_BLOCKED : PHASE_RUNNABLE))
		count(&counters.gaps);

	if (!task_state) {
		state->flags = WAIT_PREEMPTED | quota_note(state, task);
	} else if (task_state & TASK_DEAD) {
		state->account.totals.waits -= state->account.since < controls.window_end;
		thread_announce(state, task, RECORD_EXIT);
		state->identity.thread = 0;
	} else {
		state->flags = sleep_flags(task, task_state);
		state->quota_rq = 0;
		if (state->loop.key)
			loop_note_sleep(state, task);
	}
	return 0;
}

SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0], *waker;
	struct thread_state *state = state_of(task);

	if (!state)
		return 0;
	waker = bpf_get_current_task_btf();
	state->flags |= quota_note(state, task);
	state->waking.frame = (__u64)arguments;
	state->waking.stack = (__u64)waker->stack;
	state->waking.syscall = (__s32)regs_of(waker)->orig_ax;
	state->waking.task_flags = waker->flags;
	state->waking.task.pid = pid_of(waker);
	state->waking.task.tid = tid_of(waker);
	name_copy(state->waking.task.name, waker);
	state->waking.idle = !waker->pid;
	return 0;
}

/* What both the resume hook and a reading say of a wait. */
static __always_inline void wait_describe(struct draft *draft, struct thread_state *state,
					  struct task_struct *task, const struct absence *absence,
					  enum context context)
{
	struct wait_record *record = &draft->record;

	record->start = absence->start;
	record->blocked_ns = absence->blocked_ns;
	record->runqueue_ns = absence->runqueue_ns;
	record->flags = state->flags | (task->flags & PF_KTHREAD ? WAIT_KERNEL_THREAD : 0);
	record->polled_child = state->polled_child;
	if (record->flags & WAIT_THROTTLED)
		quota_describe(&record->quota, task);
	/* A descriptor's number may have gone to a set that lasts for one job. */
	if (!state->loop.certain)
		record->flags &= ~WAIT_LOOP;
	/* A reading is rare, and shows whether a loop still watches its clients. */
	if (!(record->flags & WAIT_PREEMPTED) &&
	    (!(record->flags & WAIT_LOOP) || context == CONTEXT_READING))
		call_describe(draft, task, context);
}

/* Whether a reading has described the wait that has just ended. */
static __always_inline bool was_claimed(const struct thread_state *state)
{
	return state->claimed == state->account.sequence - 2;
}

/* Returns its price. */
static __always_inline __u64 wait_take(void *hook, struct thread_state *state,
				       struct task_struct *task, const struct absence *absence,
				       __u64 now, __u64 weight_ns, struct budget *payer)
{
	struct draft *draft = draft_begin(state, task, CONTEXT_RESUME);
	struct wait_record *record;

	if (!draft)
		return 0;
	record = &draft->record;
	wait_describe(draft, state, task, absence, CONTEXT_RESUME);
	loop_note_sighting(state, task, record);
	record->header.kind = RECORD_WAIT;
	record->header.time = now;
	record->weight_ns = weight_ns;
	record->sequence = state->account.sequence - 2;
	if (now > controls.window_end)
		record->flags |= WAIT_CLIPPED;
	if (state->waking.stack) {
		record->flags |= woken_by_interrupt(&state->waking) ? WAIT_INTERRUPT : WAIT_WOKEN;
		record->waker = state->waking.task;
		record->waker_syscall = state->waking.syscall;
	}
	holder_find(record, task);
	if (capture_send(hook, record, task, payer, was_claimed(state)))
		state->account.totals.lost_ns += weight_ns;
	return capture_price(record, 1);
}

/* Waits for a CPU are one finding wherever they are, and a preempted thread may be anywhere. */
static __always_inline __u64 wait_sample(const struct thread_state *state, struct task_struct *task,
					 const struct absence *absence, __u64 threshold)
{
	__u64 length = absence->blocked_ns + absence->runqueue_ns, place = 0, weight;
	struct strata *strata = &wait_strata[bounded(length >= LONG_WAIT_NS, 1)];
	__u32 thread = state->identity.thread;

	if (!(state->flags & WAIT_PREEMPTED))
		place = call_digest(regs_of(task));
	weight = strata_nominate(strata, thread, place, length, threshold);
	if (!weight)
		return 0;
	if (absence->blocked_ns > absence->runqueue_ns)
		place = place_digest(&state->trail);
	return strata_elect(strata, thread, place, length, weight, threshold);
}

/* Takes the wait that has just ended, if the budget says so. */
static __always_inline void wait_offer(void *hook, struct thread_state *state,
				       struct task_struct *task, const struct absence *absence,
				       __u64 now)
{
	__u64 weight_ns = absence->blocked_ns + absence->runqueue_ns;
	__u64 is_long = weight_ns >= LONG_WAIT_NS;
	struct budget *payer = &wait_budgets[bounded(is_long, 1)];
	__u64 threshold = budget_threshold(payer, &settings, now);

	/* Part of a claimed wait is in the profile already, so the rest must follow. */
	if (weight_ns < threshold && !was_claimed(state))
		weight_ns = wait_sample(state, task, absence, threshold);
	if (!weight_ns)
		return;
	if (threshold > counters.threshold_ns)
		counters.threshold_ns = threshold;
	budget_pay_shared(payer, &wait_budgets[bounded(!is_long, 1)], &settings, now,
			  wait_take(hook, state, task, absence, now, weight_ns, payer));
}

/* Runs as the thread itself, back on a CPU and with its own memory in reach. */
static __always_inline int resume(void *hook)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *state = traced_state(task);
	__u64 now, run_delay;
	struct absence absence;

	if (!state || state->account.phase == PHASE_ON_CPU)
		return 0;
	now = arrival_time(&state->account, task);
	run_delay = task->sched_info.run_delay;
	if (was_throttled(state, run_delay - state->account.run_delay))
		state->flags |= WAIT_THROTTLED;
	absence = account_resume(&state->account, now, controls.window_end, run_delay,
				 state->flags & WAIT_THROTTLED);
	if (state->flags & WAIT_LOOP)
		turn_begin(&state->loop, &state->account, absence.runqueue_ns);
	wait_offer(hook, state, task, &absence, now);
	state->waking.stack = 0;
	if (!(state->flags & WAIT_PREEMPTED))
		state->polled_child = 0;
	return 0;
}

SEC("tp_btf/sched_exit_tp")
int on_resume(void *hook)
{
	return resume(hook);
}

/* For kernels without that tracepoint: user space attaches it to finish_task_switch. */
SEC("kprobe")
int on_resume_kprobe(void *hook)
{
	return resume(hook);
}
