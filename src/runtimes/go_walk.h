/*
 * Go's code is native, and is unwound in user space from its own table. The walker finds where
 * the thread's stack ends. If the thread has left its goroutine's stack (for C, the vDSO, the
 * runtime or a signal handler), it also copies that stack, as bytes, over the result's frames.
 */
#pragma once

#include "runtimes/walk.h"

/* A process's addresses, and the offsets of fields in runtime.g and runtime.m. */
struct go_config {
	__s64 g_slot; /* from the thread pointer */
	__u64 allgs;
	__u32 g_m, g_sched, g_status, g_id, g_switches;
	__u32 m_g0, m_gsignal, m_curg, m_vdso_sp, m_vdso_pc;
	__u32 m_is_extra; /* 0 before Go 1.20 */
};

/* What runtime.g begins with. */
struct go_bounds {
	__u64 low, high;
};

/* What runtime.gobuf begins with. The pc is a return address. */
struct go_position {
	__u64 sp, pc;
};

enum go_note {
	GO_COPY_START,
	GO_STACK_HIGH, /* 0 if the thread has no goroutine */
	GO_SAVED_SP,
	GO_SAVED_PC
};

/* Stacks are aligned to more than this, so a piece lies in one page and one stack. */
#define GO_PIECE_BYTES 512
#define GO_PIECE_FRAMES (GO_PIECE_BYTES / sizeof(struct walk_frame))
#define GO_COPY_BYTES (WALK_MAX_FRAMES * sizeof(struct walk_frame))
/* Go takes a local of mstart0 for the top of a stack that it did not make. */
#define GO_ROOT_BYTES 256

WALK_INLINE __u64 go_word(struct walk *walk, __u64 address)
{
	__u64 value;

	walk_read(walk, &value, sizeof(value), address);
	return value;
}

WALK_INLINE int go_holds(const struct go_bounds *bounds, __u64 address)
{
	return bounds->low <= address && address < bounds->high;
}

/* Reads the bounds of g's stack, and says whether the thread is on it. */
WALK_INLINE int go_runs_on(struct walk *walk, __u64 g, struct go_bounds *bounds)
{
	walk_read(walk, bounds, sizeof(*bounds), g);
	return go_holds(bounds, walk->registers.value[REG_SP]);
}

/* The top of a thread that C started is only Go's guess. */
WALK_INLINE void go_bound_system_stack(struct walk *walk, const struct go_config *go, __u64 m)
{
	struct go_bounds bounds;

	if (go->m_is_extra && (__u8)go_word(walk, m + go->m_is_extra))
		return;
	if (go_runs_on(walk, go_word(walk, m + go->m_g0), &bounds))
		walk->result.stack_end = bounds.high + GO_ROOT_BYTES;
}

WALK_FUNCTION int go_begin(struct walk *walk)
{
	struct go_bounds goroutine = { 0, 0 }, signal;
	const struct go_config *go;
	struct go_position saved;
	__u64 g, m, start;
	int in_goroutine, in_handler;

	if (!walk)
		return WALK_UNREADABLE;
	go = (const struct go_config *)walk->config.data;
	g = go_word(walk, walk->registers.thread_pointer + go->g_slot);
	m = g ? go_word(walk, g + go->g_m) : 0;
	if (!m)
		return WALK_DONE;
	/* The stack pointer decides: the thread's g changes a moment before or after it. */
	g = go_word(walk, m + go->m_curg);
	in_goroutine = g && go_runs_on(walk, g, &goroutine);
	walk->result.notes[GO_STACK_HIGH] = goroutine.high;
	if (in_goroutine) {
		walk->result.stack_end = goroutine.high;
		return WALK_DONE;
	}
	in_handler = go_runs_on(walk, go_word(walk, m + go->m_gsignal), &signal);
	if (in_handler)
		walk->result.stack_end = signal.high;
	else
		go_bound_system_stack(walk, go, m);
	if (!g)
		return WALK_DONE;

	saved.sp = go_word(walk, m + go->m_vdso_sp);
	saved.pc = go_word(walk, m + go->m_vdso_pc);
	if (!go_holds(&goroutine, saved.sp))
		walk_read(walk, &saved, sizeof(saved), g + go->g_sched);
	start = in_handler ? goroutine.low : saved.sp;
	/*
	 * Where a signal struck is known only once the handler is unwound. If that may be outside
	 * the copy, a stale saved position must not stand in for it.
	 */
	if (in_handler && goroutine.high - start > GO_COPY_BYTES) {
		start = goroutine.high - GO_COPY_BYTES;
		saved.sp = 0;
	}
	if (!go_holds(&goroutine, start))
		return WALK_DONE;
	walk->result.notes[GO_COPY_START] = start & -(__u64)GO_PIECE_BYTES;
	walk->result.notes[GO_SAVED_SP] = saved.sp;
	walk->result.notes[GO_SAVED_PC] = saved.pc;
	return WALK_MORE;
}

WALK_FUNCTION int go_step(struct walk *walk)
{
	__u64 count, address;

	if (!walk)
		return WALK_UNREADABLE;
	count = walk->result.count;
	address = walk->result.notes[GO_COPY_START] + count * sizeof(struct walk_frame);
	if (address >= walk->result.notes[GO_STACK_HIGH])
		return WALK_DONE;
	if (count > WALK_MAX_FRAMES - GO_PIECE_FRAMES)
		return WALK_CUT;
	/* A page that cannot be read stays zeros: it may be only an untouched buffer. */
	walk_read(walk, &walk->result.frames[count], GO_PIECE_BYTES, address);
	walk->result.count = count + GO_PIECE_FRAMES;
	return WALK_MORE;
}
