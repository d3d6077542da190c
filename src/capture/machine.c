#include "capture/machine.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/text.h"

#define BIT(capability) (UINT64_C(1) << (capability))

/* Above this, Debian's and Ubuntu's kernels keep perf events from all but CAP_SYS_ADMIN. */
#define MOST_UPSTREAM_PARANOIA 2

static const struct {
	u64 needs, or_else;
	struct extra extra;
} extras[] = {
	{ BIT(CAP_SYS_PTRACE),
	  0,
	  { "CAP_SYS_PTRACE",
	    "the stacks of other users' processes, and under Yama those of open waits" } },
	{ BIT(CAP_DAC_READ_SEARCH),
	  BIT(CAP_DAC_OVERRIDE),
	  { "CAP_DAC_READ_SEARCH", "names from files that only other users may read" } },
	{ BIT(CAP_CHECKPOINT_RESTORE),
	  BIT(CAP_SYS_ADMIN),
	  { "CAP_CHECKPOINT_RESTORE", "names from libraries that were deleted or replaced" } },
	{ BIT(CAP_SETUID) | BIT(CAP_SETGID),
	  0,
	  { "CAP_SETUID with CAP_SETGID", "the source lines of other users' processes" } },
};

static bool has_all(u64 wanted)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return wanted && !(wanted & ~((u64)sets[1].effective << 32 | sets[0].effective));
}

const char *machine_privilege_obstacle(void)
{
	if (has_all(BIT(CAP_SYS_ADMIN)) || has_all(BIT(CAP_BPF) | BIT(CAP_PERFMON)))
		return NULL;
	return text_interned("it needs %s; run it with sudo%s",
			     has_all(BIT(CAP_BPF))	 ? "CAP_PERFMON as well as CAP_BPF"
			     : has_all(BIT(CAP_PERFMON)) ? "CAP_BPF as well as CAP_PERFMON"
							 : "CAP_BPF and CAP_PERFMON",
			     geteuid() ? "" : " on the host, or give the container both");
}

void machine_online_cpus(u64 *mask, size_t words)
{
	g_autofree char *list = NULL;
	bool is_known = g_file_get_contents("/sys/devices/system/cpu/online", &list, NULL, NULL);

	memset(mask, is_known ? 0 : 0xff, words * sizeof(*mask));
	for (char *at = list; at && g_ascii_isdigit(*at); at += *at == ',') {
		u64 first = g_ascii_strtoull(at, &at, 10);
		u64 last = *at == '-' ? g_ascii_strtoull(at + 1, &at, 10) : first;

		for (u64 cpu = first; cpu <= last && cpu / 64 < words; cpu++)
			mask[cpu / 64] |= BIT(cpu % 64);
	}
}

const char *machine_btf_obstacle(void)
{
	if (!access(KERNEL_BTF, R_OK))
		return NULL;
	if (access("/sys/kernel", F_OK))
		return "there is no " KERNEL_BTF "; mount sysfs at /sys";
	return "there is no " KERNEL_BTF "; use a kernel built with CONFIG_DEBUG_INFO_BTF";
}

const char *machine_obstacle(void)
{
	return machine_privilege_obstacle() ?: machine_btf_obstacle();
}

/* Empty if the file cannot be read. Free it. */
static char *read_text(const char *path)
{
	char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

const char *machine_lockdown(void)
{
	g_autofree char *modes = read_text("/sys/kernel/security/lockdown");
	char *chosen = strchr(modes, '[');

	return chosen ? text_interned("%.*s", (int)strcspn(chosen + 1, "]"), chosen + 1) : NULL;
}

static bool is_in_user_namespace(void)
{
	g_autofree char *map = read_text("/proc/self/uid_map");

	return *map && !strstr(map, " 4294967295");
}

static const char *bpf_obstacle(void)
{
	int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(int), sizeof(int), 1, NULL);

	if (map >= 0)
		close(map);
	if (is_in_user_namespace())
		return "capabilities in a user namespace do not count for BPF; run it with sudo on "
		       "the host";
	if (map == -EPERM || map == -EACCES || map == -ENOSYS)
		return "BPF is forbidden here; allow the bpf system call in the seccomp profile or "
		       "the security policy";
	return NULL;
}

static const char *perf_obstacle(void)
{
	struct perf_event_attr dummy = { .size = sizeof(dummy),
					 .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_DUMMY };
	g_autofree char *paranoia = read_text("/proc/sys/kernel/perf_event_paranoid");
	int event = (int)syscall(SYS_perf_event_open, &dummy, -1, sched_getcpu(), -1,
				 PERF_FLAG_FD_CLOEXEC);

	if (event >= 0) {
		close(event);
		return NULL;
	}
	if (errno == EACCES && !has_all(BIT(CAP_SYS_ADMIN)) &&
	    strtol(paranoia, NULL, 10) > MOST_UPSTREAM_PARANOIA)
		return "kernel.perf_event_paranoid is above 2; set it to 2, or run it with sudo";
	return "perf events are forbidden here; allow the perf_event_open system call in the "
	       "seccomp profile or the security policy";
}

static const char *policy_obstacle(int error)
{
	struct rlimit locked;

	if (!g_strcmp0(machine_lockdown(), "confidentiality"))
		return "lockdown forbids reading the kernel's memory; boot with lockdown=integrity";
	if (error == EPERM && !has_all(BIT(CAP_IPC_LOCK)) && !getrlimit(RLIMIT_MEMLOCK, &locked) &&
	    locked.rlim_cur != RLIM_INFINITY)
		return "this user's perf buffers have used up its locked memory; end other "
		       "profilers, raise `ulimit -l`, or add CAP_IPC_LOCK";
	return NULL;
}

const char *machine_refusal(int error)
{
	if (error == EMFILE)
		return "it has run out of file descriptors; raise `ulimit -n`";
	if (error == ENOMEM)
		return "the kernel has no memory for its buffers; raise the cgroup's memory limit";
	return bpf_obstacle()		?:
	       perf_obstacle()		?:
	       policy_obstacle(error)	?:
	       text_interned("the kernel refused its hooks (%s); it needs Linux 6.1 or later, with "
			     "kprobes before 6.16, and OFFCPU_DEBUG=1 shows the details",
			     strerror(error));
}

GPtrArray *machine_missing_extras(void)
{
	GPtrArray *missing = g_ptr_array_new();

	for (size_t i = 0; i < G_N_ELEMENTS(extras); i++)
		if (!has_all(extras[i].needs) && !has_all(extras[i].or_else))
			g_ptr_array_add(missing, (void *)&extras[i].extra);
	return missing;
}

const char *machine_extras_notice(void)
{
	g_autoptr(GPtrArray) missing = machine_missing_extras();
	g_autoptr(GString) list = g_string_new(NULL);

	for_each_pointer(struct extra, extra, missing)
		g_string_append_printf(list, "%s%s, %s", list->len ? "; " : "", extra->name,
				       extra->adds);
	return list->len ? text_interned("More capabilities would add to this: %s.", list->str)
			 : NULL;
}
