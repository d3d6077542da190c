/* The kernel side of offcpu: one object, whose parts each have a header. */
#include "bpf/kernel_names.h"
#include "bpf/lifecycle.h"
#include "bpf/readings.h"
#include "bpf/scheduler.h"
#include "bpf/upstream_sweep.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Samples have a budget of their own, so that a busy machine's waits keep theirs. */
static struct budget sample_budget __attribute__((used));

SEC("perf_event")
int on_sample(void *hook)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *state = traced_state(task);
	__u64 now = bpf_ktime_get_ns(), weight_ns;
	struct draft *draft;

	if (!state || now > controls.window_end)
		return 0;
	weight_ns = budget_weigh(&sample_budget, &state->sample_stride, &settings, now,
				 controls.sample_period_ns);
	draft = weight_ns ? draft_begin(state, task, CONTEXT_SAMPLE) : NULL;
	if (!draft)
		return 0;
	draft->record.header.kind = RECORD_SAMPLE;
	draft->record.header.time = now;
	draft->record.weight_ns = weight_ns;
	capture_send(hook, &draft->record, task, &sample_budget);
	return 0;
}

/* Every system call of the machine pays for this, so it is attached only while it is needed. */
SEC("tp_btf/sys_exit")
int on_return(__u64 *arguments)
{
	__u64 key = poll_key((struct pt_regs *)arguments[0]);
	struct thread_state *state;
	struct task_struct *task;

	if (!key)
		return 0;
	task = bpf_get_current_task_btf();
	state = traced_state(task);
	if (state)
		loop_note_return(state, task, key, (long)arguments[1]);
	return 0;
}

/* No program uses this: libbpf keeps perf's buffers of mapping records in it. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} mapping_events SEC(".maps");
