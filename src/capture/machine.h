/* What this machine and these privileges allow, and why not. Texts are static or interned. */
#pragma once

#include "common/base.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* A capability that offcpu works without, and what it would add. */
struct extra {
	const char *name, *adds;
};

/* Why offcpu cannot work here at all, with the remedy; or NULL. It is the first of the next two. */
const char *machine_obstacle(void);
const char *machine_privilege_obstacle(void);
const char *machine_btf_obstacle(void);

/* Why the kernel answered `error` when asked to load or attach, with the remedy. */
const char *machine_refusal(int error);

/* "none", "integrity" or "confidentiality"; NULL if the kernel does not say. */
const char *machine_lockdown(void);

/* Sets a bit for each CPU that is online, as far as `words` reach; all of them if /sys is hidden.
 */
void machine_online_cpus(u64 *mask, size_t words);

/* A GPtrArray of the struct extra that this process lacks. */
GPtrArray *machine_missing_extras(void);

/* The same as one sentence, or NULL if it lacks none. */
const char *machine_extras_notice(void);
