/* The registers of x86-64, numbered as DWARF numbers them. BPF code includes this too. */
#pragma once

#include <linux/types.h>

enum register_number {
	REG_AX,
	REG_DX,
	REG_CX,
	REG_BX,
	REG_SI,
	REG_DI,
	REG_BP,
	REG_SP,
	REG_8,
	REG_9,
	REG_10,
	REG_11,
	REG_12,
	REG_13,
	REG_14,
	REG_15,
	REG_IP,
	REGISTER_COUNT
};

/* Where a system call's arguments are. */
#define REG_ARG0 REG_DI
#define REG_ARG1 REG_SI
#define REG_ARG2 REG_DX
#define REG_ARG3 REG_10

/* A thread's user-space registers. */
struct registers {
	__u64 value[REGISTER_COUNT];
	__u64 thread_pointer; /* fsbase */
};

#define PAGE_BYTES 4096
