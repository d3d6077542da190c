#include "capture/stacks.h"

#include <string.h>

#include "common/memory.h"
#include "common/proc.h"
#include "common/syscalls.h"

/* The rest of a record follows its parts within microseconds, unless it was lost. */
#define PART_LIFE_NS (100 * NS_PER_MS)

void stacks_init(struct stacks *stacks, struct hooks *hooks)
{
	stacks->hooks = hooks;
	stacks->kernel_frames = g_hash_table_new(NULL, NULL);
	stacks->parts = g_ptr_array_new_with_free_func(g_free);
	stacks->frames = g_ptr_array_new();
	stacks->bytes = g_malloc(MAX_STACK_BYTES);
}

void stacks_keep(struct stacks *stacks, struct record_header *part)
{
	g_ptr_array_add(stacks->parts, part);
}

static bool is_part_of(const struct record_header *part, const struct record_header *record)
{
	return part->thread == record->thread && part->time == record->time;
}

static void drop_parts(struct stacks *stacks, const struct record_header *record)
{
	for (guint i = stacks->parts->len; i--;) {
		const struct record_header *part = stacks->parts->pdata[i];

		if (is_part_of(part, record) || part->time + PART_LIFE_NS < record->time)
			g_ptr_array_remove_index_fast(stacks->parts, i);
	}
}

static void gather_parts(struct stacks *stacks, const struct wait_record *record,
			 struct thread_capture *capture)
{
	memset(stacks->bytes, 0, capture->stack.size);
	for_each_pointer(struct record_header, part, stacks->parts) {
		const struct page_record *page = (void *)part;

		if (!is_part_of(part, &record->header))
			continue;
		if (part->kind == RECORD_WALK) {
			capture->walk = &((struct walk_record *)part)->result;
			continue;
		}

		u64 at = page->address - capture->stack.address;
		size_t size = part->size - offsetof(struct page_record, bytes);

		if (at < capture->stack.size && size <= capture->stack.size - at)
			memcpy(stacks->bytes + at, page->bytes, size);
	}
}

static void read_pages(struct stacks *stacks, const struct thread_capture *capture)
{
	struct iovec pages[MAX_STACK_BYTES / PAGE_BYTES + 1];
	u64 at = capture->stack.address, end = at + capture->stack.size;
	size_t count = 0;

	while (at < end) {
		pages[count] = memory_piece(at, MIN(PAGE_BYTES - at % PAGE_BYTES, end - at));
		at += pages[count++].iov_len;
	}
	memory_gather(capture->tid, pages, count, stacks->bytes);
}

/* A nameless address is not shown: it would give away where the kernel is loaded. */
static const struct frame *kernel_frame(struct stacks *stacks, u64 address)
{
	gpointer key = GSIZE_TO_POINTER(address);
	const struct frame *frame = g_hash_table_lookup(stacks->kernel_frames, key);

	if (!frame) {
		g_autofree char *name = hooks_kernel_name(stacks->hooks, address);

		frame = frame_intern(&(struct frame){ .function = name ?: "[kernel]",
						      .kind = FRAME_KERNEL,
						      .role = ROLE_RUNTIME });
		g_hash_table_insert(stacks->kernel_frames, key, (gpointer)frame);
	}
	return frame;
}

/* The hook's own frames, and the scheduler's, say nothing of the wait. */
static void append_kernel(struct stacks *stacks, const struct wait_record *record)
{
	bool is_sample = record->header.kind == RECORD_SAMPLE;
	u32 depth = MIN(record->kernel_depth, MAX_KERNEL_FRAMES);

	for (u32 i = 0; i < depth; i++) {
		const struct frame *frame =
			kernel_frame(stacks, record->kernel[i] - (i || !is_sample));

		/* A new thread's first resume comes from here, and not from __schedule. */
		if (!is_sample && !strcmp(frame->function, "schedule_tail"))
			g_ptr_array_set_size(stacks->frames, 0);
		g_ptr_array_add(stacks->frames, (void *)frame);
		if (!is_sample && !g_strcmp0(frame->function, "__schedule"))
			g_ptr_array_set_size(stacks->frames, 0);
	}
}

static bool append_user(struct stacks *stacks, struct wait *wait)
{
	const struct wait_record *record = wait->record;
	const struct process *process = wait->thread->process;
	bool is_open = record->header.kind == RECORD_OPEN_WAIT;
	struct thread_capture capture = { .tid = (pid_t)record->header.tid };
	u64 end = record->stack_end;

	if (is_open) {
		capture.walk = program_walk(process->program, capture.tid, &record->registers);
		if (capture.walk && capture.walk->stack_end)
			end = capture.walk->stack_end;
	}
	capture.blocked_ns = record->blocked_ns;
	capture.running_ns =
		record->header.kind == RECORD_SAMPLE ? record->weight_ns : record->runqueue_ns;
	capture.stack.registers = record->registers;
	capture.stack.address = stack_copy_start(record);
	capture.stack.bytes = stacks->bytes;
	capture.stack.size = MIN(end - capture.stack.address, MAX_STACK_BYTES);
	capture.stack.cut = capture.stack.address + capture.stack.size != end;
	if (record->header.kind != RECORD_SAMPLE && !(record->flags & WAIT_PREEMPTED) &&
	    syscall_numbered(record->syscall)->kind == CALL_FUTEX)
		capture.futex = record->registers.value[REG_ARG0];
	if (is_open)
		read_pages(stacks, &capture);
	else
		gather_parts(stacks, record, &capture);
	if (is_open && (u32)proc_runs(process->pid, capture.tid) != record->runs)
		return false;
	space_follow(process->space, record->viewpoint);
	wait->hint = program_stack(process->program, &capture, stacks->frames);
	return true;
}

bool stacks_make(struct stacks *stacks, struct wait *wait)
{
	const struct wait_record *record = wait->record;

	g_ptr_array_set_size(stacks->frames, 0);
	append_kernel(stacks, record);
	if (record->stack_end && !wait->thread->process->in_exec && !append_user(stacks, wait))
		return false;
	drop_parts(stacks, &record->header);
	if (!stacks->frames->len)
		g_ptr_array_add(
			stacks->frames,
			(void *)frame_marker(record->flags & WAIT_BRIEF ? STACK_LOST : "[kernel]"));
	wait->stack = stack_intern((const struct frame *const *)stacks->frames->pdata,
				   stacks->frames->len);
	return true;
}
