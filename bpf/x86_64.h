/* What the hooks know of x86-64: registers, system call arguments and kernel stacks. */
#pragma once

#include "bpf/state.h"

#define USER_CS_64 0x33
#define MOST_DESCRIPTORS (1 << 20)
#define KERNEL_STACK_BYTES (4 * PAGE_BYTES)

/* The kernel keeps a task's user registers at the top of its stack. */
struct pt_regs {
	unsigned long orig_ax, di, sp;
} __attribute__((preserve_access_index));

static __always_inline struct pt_regs *regs_of(struct task_struct *task)
{
	return (struct pt_regs *)bpf_task_pt_regs(task);
}

/* `from` is room for the kernel's copy, which would take a third of a program's stack. */
static __always_inline void registers_read(struct task_struct *task, struct wait_record *record,
					   struct user_regs *from)
{
	__u64 *to = record->registers.value;

	bpf_probe_read_kernel(from, sizeof(*from), regs_of(task));
	to[REG_AX] = from->ax, to[REG_DX] = from->dx, to[REG_CX] = from->cx, to[REG_BX] = from->bx;
	to[REG_SI] = from->si, to[REG_DI] = from->di, to[REG_BP] = from->bp, to[REG_SP] = from->sp;
	to[REG_8] = from->r8, to[REG_9] = from->r9, to[REG_10] = from->r10, to[REG_11] = from->r11;
	to[REG_12] = from->r12, to[REG_13] = from->r13, to[REG_14] = from->r14;
	to[REG_15] = from->r15, to[REG_IP] = from->ip;
	record->registers.thread_pointer = task->thread.fsbase;
	/* A 32-bit process numbers its calls otherwise. */
	record->syscall = (__u16)from->cs == USER_CS_64 ? (__s32)from->orig_ax : -1;
}

/* One of the first three arguments of the function that a kprobe is on. */
static __always_inline __u64 probed_argument(const struct user_regs *registers, int index)
{
	return index == 0 ? registers->di : index == 1 ? registers->si : registers->dx;
}

static __always_inline enum operand operand_of(__u64 syscall)
{
	barrier_var(syscall);
	return syscall < MAX_SYSCALLS ? settings.operands[syscall] : OPERAND_NONE;
}

/* Tells most calls apart without a read of memory. */
static __always_inline __u64 call_digest(const struct pt_regs *regs)
{
	return regs->sp + (regs->orig_ax << 52) + (regs->di << 24);
}

/* The like, without the addresses that threads differ in. */
static __always_inline __u64 shared_call_digest(struct task_struct *task)
{
	const struct pt_regs *regs = regs_of(task);

	return task->thread.fsbase - regs->sp + (regs->orig_ax << 52) +
	       (least(regs->di, MOST_DESCRIPTORS) << 24);
}

/* Tells one poll call from another: epoll's by its descriptor, the rest by their place. */
static __always_inline __u64 poll_key(const struct pt_regs *regs)
{
	enum operand operand = operand_of(regs->orig_ax);

	if (operand == OPERAND_EPOLL)
		return (__u32)regs->di + 1ULL;
	return operand >= OPERAND_POLL ? regs->sp : 0;
}

/*
 * An interrupt that comes in kernel mode runs on a stack of its own. One that comes in user mode
 * runs on the task's, but then the task is in no system call.
 */
static __always_inline bool woken_by_interrupt(const struct waking *waking)
{
	if (waking->idle || waking->frame - waking->stack >= KERNEL_STACK_BYTES)
		return true;
	return waking->syscall < 0 && !(waking->task_flags & (PF_KTHREAD | PF_EXITING));
}
