/* Samples of running threads. */
#pragma once

#include "bpf/stack.h"
#include "bpf/tasks.h"

/* A minor sample counts as so many stacks. */
#define MINOR_SAMPLE_STACKS 3

/* Apart from that of waits, so that a busy machine's waits keep theirs. By whether they are minor.
 */
static struct budget sample_budgets[2] __attribute__((used));

/* Computing is a finding only in an event loop, or in a thread that does little else. */
static __always_inline bool is_minor(const struct thread_state *state, __u64 now)
{
	const struct account *account = &state->account;

	return !state->loop.key && now - account->since < controls.sample_period_ns &&
	       account->totals.on_cpu_ns < account->totals.blocked_ns + account->totals.runqueue_ns;
}

SEC("perf_event")
int on_sample(void *hook)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *state = traced_state(task);
	__u64 now = bpf_ktime_get_ns(), weight_ns, minor;
	struct budget *payer;
	struct draft *draft;

	if (!state || now > controls.window_end)
		return 0;
	minor = bounded(is_minor(state, now), 1);
	payer = &sample_budgets[minor];
	weight_ns = stride_weigh(&state->sample_strides[minor], controls.sample_period_ns,
				 budget_threshold(payer, &settings, now));
	draft = weight_ns ? draft_begin(state, task, CONTEXT_SAMPLE) : NULL;
	if (!draft)
		return 0;
	draft->record.header.kind = RECORD_SAMPLE;
	draft->record.header.time = now;
	draft->record.weight_ns = weight_ns;
	capture_send(hook, &draft->record, task, payer, false);
	budget_pay(payer, &settings, now,
		   capture_price(&draft->record, minor ? MINOR_SAMPLE_STACKS : 1));
	return 0;
}
