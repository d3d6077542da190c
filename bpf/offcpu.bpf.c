/* The kernel side of offcpu: one object, whose parts each have a header. */
#include "bpf/kernel_names.h"
#include "bpf/lifecycle.h"
#include "bpf/readings.h"
#include "bpf/samples.h"
#include "bpf/scheduler.h"
#include "bpf/upstream_sweep.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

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
