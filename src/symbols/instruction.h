/* Just enough x86-64 decoding to step over an instruction and see what it does to the stack. */
#pragma once

#include "common/base.h"

/* More than any has, so that decoding need not check its bounds. */
#define MAX_INSTRUCTION_BYTES 32

struct instruction {
	u8 size;
	u16 opcode;   /* 0x0fXX after the escape byte */
	bool is_wide; /* it has 64-bit operands */
	/* Registers are numbered as the processor numbers them, and are -1 where there is none. */
	int reg;  /* the ModRM byte's first operand, or the low bits of the opcode */
	int rm;	  /* its second operand, if that is a register */
	int base; /* or, if that is a register plus `displacement`, that register */
	s64 displacement, immediate;
};

/* False for what compilers seldom emit, and for traps. */
bool instruction_decode(const u8 bytes[MAX_INSTRUCTION_BYTES], struct instruction *instruction);
