/* What this machine and these privileges allow, and why not. */
#pragma once

#include "common/base.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* Why offcpu cannot work here at all, with the remedy; or NULL. */
const char *machine_obstacle(void);

/* Why the kernel answered `error` when asked to load or attach, with the remedy. Interned. */
const char *machine_refusal(int error);

bool machine_has_capability(int capability);
