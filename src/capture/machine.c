#include "capture/machine.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/text.h"

bool machine_has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

const char *machine_obstacle(void)
{
	if (!machine_has_capability(CAP_SYS_ADMIN) &&
	    !(machine_has_capability(CAP_BPF) && machine_has_capability(CAP_PERFMON)))
		return "it needs CAP_BPF and CAP_PERFMON; run it with sudo";
	if (access(KERNEL_BTF, R_OK))
		return "there is no " KERNEL_BTF "; use a kernel built with CONFIG_DEBUG_INFO_BTF";
	return NULL;
}

static bool is_locked_down(void)
{
	g_autofree char *modes = NULL;

	return g_file_get_contents("/sys/kernel/security/lockdown", &modes, NULL, NULL) &&
	       strstr(modes, "[confidentiality]");
}

const char *machine_refusal(int error)
{
	if (is_locked_down())
		return "lockdown forbids reading the kernel's memory; boot with lockdown=integrity";
	if (error == EPERM)
		return "BPF is forbidden here; in a container, give it CAP_BPF, CAP_PERFMON and a "
		       "seccomp profile that allows bpf and perf_event_open";
	return text_interned("the kernel refused its hooks (%s); it needs Linux 6.1 or later, and "
			     "OFFCPU_DEBUG=1 shows the details",
			     strerror(error));
}
