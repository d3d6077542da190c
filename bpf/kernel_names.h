/* Asks the kernel for one function's name. Reading all of /proc/kallsyms takes 60 ms or more. */
#pragma once

#include "bpf/state.h"

struct kernel_name kernel_name;

SEC("syscall")
int name_address(void *unused __attribute__((unused)))
{
	static const char format[] = "%ps";
	__u64 address = kernel_name.address;

	return bpf_snprintf(kernel_name.text, sizeof(kernel_name.text), format, &address,
			    sizeof(address)) < 0;
}
