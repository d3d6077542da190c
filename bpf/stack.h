/* Sends a wait or a sample, with the current thread's stacks. */
#pragma once

#include "bpf/calls.h"
#include "bpf/walk.h"

/* No stack is this deep: a bound further off belongs to another. */
#define FURTHEST_STACK_END (64 << 20)

/* What a record with its stacks may need, besides room kept for threads' totals. */
#define RING_FULL_BYTES (RING_BYTES - RING_BYTES / 8)
#define RING_CROWDED_BYTES (RING_BYTES - RING_BYTES / 4)

SCRATCH(pages, struct page_record, CONTEXT_SAMPLE + 1);

/* The main thread's stack ends at its arguments, and a glibc thread's at its descriptor. */
static __always_inline __u64 stack_end_of(struct task_struct *task,
					  const struct registers *registers)
{
	__u64 sp = registers->value[REG_SP], start_stack = task->mm->start_stack;

	if (start_stack - sp < FURTHEST_STACK_END)
		return start_stack + sizeof(__u64);
	if (registers->thread_pointer - sp < FURTHEST_STACK_END)
		return registers->thread_pointer;
	return sp + FURTHEST_STACK_END;
}

struct page_loop {
	struct page_record *page;
	__u64 end;
};

/* Page by page, since one that was never touched cannot be read. */
static long page_step(__u32 index, struct page_loop *loop)
{
	struct page_record *page = loop->page;
	__u64 size = least(PAGE_BYTES - page->address % PAGE_BYTES,
			   time_between(page->address, loop->end));

	if (!size)
		return 1;
	size = bounded(size, PAGE_BYTES);
	if (!bpf_probe_read_user(page->bytes, size, (void *)page->address))
		ring_send(&page->header, offsetof(struct page_record, bytes) + size, false);
	page->address += size;
	return 0;
}

__noinline int stacks_send(struct wait_record *record)
{
	struct page_loop loop;

	if (!record)
		return -1;
	loop.page = scratch(&pages, record->header.context);
	if (!loop.page)
		return -1;
	if (record->stack_end) {
		walk_current(record);
		loop.page->header = record->header;
		loop.page->header.kind = RECORD_PAGE;
		loop.page->address = stack_copy_start(record);
		loop.end = stack_copy_end(record);
		bpf_loop(MAX_STACK_BYTES / PAGE_BYTES + 1, page_step, &loop, 0);
	}
	return (int)ring_send(&record->header, wait_record_size(record), false);
}

/* Returns 0 if the record was sent. A filling ring raises the threshold before any is lost. */
static __always_inline int capture_send(void *hook, struct wait_record *record,
					struct task_struct *task, struct budget *payer,
					bool is_described)
{
	__u64 now = record->header.time, used = ring_used();
	long size;

	if (used > RING_BYTES / 2) {
		payer->paid_at += time_between(payer->paid_at, now);
		budget_pay(payer, &settings, now, 1ULL << settings.step_shift);
	}
	if (used > RING_FULL_BYTES) {
		count(&counters.lost_records);
		return -1;
	}
	/* Thousands of threads can end their open waits at once. */
	if (used > RING_CROWDED_BYTES && is_described && !(record->flags & WAIT_THROTTLED)) {
		record->flags |= WAIT_BRIEF;
		record->file_count = 0;
		return (int)ring_send(&record->header, offsetof(struct wait_record, kernel), false);
	}
	size = bpf_get_stack(hook, record->kernel, sizeof(record->kernel), 0);
	record->kernel_depth = size > 0 ? size / sizeof(__u64) : 0;
	if (task->mm && record->registers.value[REG_IP])
		record->stack_end = stack_end_of(task, &record->registers);
	return stacks_send(record);
}

/* What a sent record costs its budget. At first all cost alike, so that a script is seen whole. */
static __always_inline __u64 capture_price(const struct wait_record *record, __u64 times)
{
	if (record->header.time <= counters.first_began + settings.burst_ns)
		return settings.stack_cost_ns;
	return times * budget_price(&settings, record->language_depth);
}
