/* What the hooks share: settings, each traced thread's state, and the ring to user space. */
#pragma once

#include "bpf/kernel.h"

#include "bpf/budget.h"
#include "bpf/strides.h"

#define RING_BYTES (4 << 20)
#define RING_WAKE_BYTES (RING_BYTES / 8)

/* A hook can interrupt another, so each has scratch space of its own. */
enum context {
	CONTEXT_RESUME,
	CONTEXT_SAMPLE,
	CONTEXT_LOOP,
	CONTEXT_READING,
	CONTEXT_COUNT
};

/* The current task when a wake-up came. It is judged later, if the wait is taken. */
struct waking {
	__u64 frame, stack; /* where the hook ran, and where that task's stack lies */
	__s32 syscall;
	__u32 task_flags;
	bool idle; /* the CPU had no task */
	struct task_record task;
};

struct loop {
	__u64 key; /* of its poll call; 0 while the thread has no loop */
	__u64 sp;  /* at that call */
	__u64 rejected_key, asked_at;
	__u64 sighted_key; /* of a call that looked like a loop's while it slept */
	struct turn turn;  /* its start, and the thread's totals then */
	bool in_poll;
	bool certain; /* the set has been seen to be a server's */
	__u32 turns[TURN_BUCKETS];
};

/* What every switch touches comes first, up to the loop's key, to span few cache lines. */
struct thread_state {
	struct record_header identity;
	struct account account;
	__u32 flags;	/* of the wait in progress */
	__u32 claimed;	/* the sequence of a wait that a reading has described */
	__u64 quota_rq; /* where the thread queued, and how long that had been throttled */
	__u64 quota_ns;
	__u32 seeded; /* the sequence that a reading started it with */
	__u32 polled_child;
	struct waking waking;
	struct loop loop;
	struct stride sample_strides[2]; /* by whether a sample is minor */
	struct walk_trail trail;	 /* from its last walk */
	__u64 began, first_migrations;
	__u64 read_until; /* user space has its totals up to this time */
};

const volatile struct settings settings;
struct controls controls;
struct counters counters;
/* Without `used`, clang splits it into fields whose BTF older kernels refuse. */
static struct budget wait_budgets[2] __attribute__((used)); /* by whether a wait is long */
static struct strata wait_strata[2] __attribute__((used));

/* offcpu's own pid namespace, set by learn_scope. */
__u64 own_namespace;
__u32 own_level;

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread_state);
} threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_BYTES);
} ring SEC(".maps");

#define SCRATCH(name, value_type, count)                 \
	struct {                                         \
		__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY); \
		__uint(max_entries, count);              \
		__type(key, __u32);                      \
		__type(value, value_type);               \
	} name SEC(".maps")

static __always_inline void *scratch(void *map, __u32 index)
{
	return bpf_map_lookup_elem(map, &index);
}

/* Set for every process that has had a state, and others by chance. It spares the rest a call. */
static __u8 maybe_traced[1 << 14] __attribute__((used));

static __always_inline __u8 *trace_mark(struct task_struct *task)
{
	return &maybe_traced[(__u64)task->tgid % sizeof(maybe_traced)];
}

static __always_inline struct thread_state *state_of(struct task_struct *task)
{
	return *trace_mark(task) ? bpf_task_storage_get(&threads, task, NULL, 0) : NULL;
}

static __always_inline void count(__u64 *counter)
{
	__sync_fetch_and_add(counter, 1);
}

static __always_inline void header_fill(struct record_header *header,
					const struct thread_state *state, enum record_kind kind,
					__u64 time)
{
	*header = state->identity;
	header->kind = kind;
	header->time = time;
}

static __always_inline __u64 ring_used(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
}

/* Waking the reader costs the target, so it is left to poll until the ring fills. */
static __always_inline long ring_send(struct record_header *record, __u64 size, bool urgent)
{
	long error;

	record->size = size;
	urgent |= ring_used() > RING_WAKE_BYTES;
	error = bpf_ringbuf_output(&ring, record, size,
				   urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
	if (error)
		count(&counters.lost_records);
	return error;
}

/* `value`, but at most `most`, in a form that the verifier can follow. */
static __always_inline __u64 bounded(__u64 value, __u64 most)
{
	barrier_var(value);
	if (value > most)
		value = most;
	barrier_var(value);
	return value;
}

/* A pointer as a plain number, as global functions take it. The verifier sees through a cast. */
static __always_inline __u64 address_of(const void *pointer)
{
	__u64 address = (__u64)pointer;

	asm volatile("%0 = -%0; %0 = -%0" : "+r"(address));
	return address;
}
