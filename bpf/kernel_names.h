/* Asks the kernel for one function's name. Reading all of /proc/kallsyms takes 60 ms or more. */
#pragma once

#include "bpf/state.h"

struct kernel_name kernel_name;

SEC("syscall")
int name_address(void *unused __attribute__((unused)))
{
	static const char format[] = "%ps";
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 address = kernel_name.address ?: (__u64)BPF_CORE_READ(task, restart_block.fn);

	return bpf_snprintf(kernel_name.text, sizeof(kernel_name.text), format, &address,
			    sizeof(address)) < 0;
}
