/* Runs the frame walkers of src/runtimes on the current thread. */
#pragma once

#include "bpf/state.h"
#include "runtimes/list.h"
#include "runtimes/walkers.h"

#define MAX_RUNTIME_PROCESSES 16384
#define KNOWN_CODE_BITS 15

/* By pid. User space writes it; a fork copies it and an exec removes it. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_RUNTIME_PROCESSES);
	__type(key, __u32);
	__type(value, struct walk_config);
} walk_configs SEC(".maps");

struct known {
	__u64 hash;
	__u64 time; /* of its blobs: a stack with an earlier time is handled before them */
};

/* The code whose blobs were sent. One that is pushed out is only sent again. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << KNOWN_CODE_BITS);
	__type(key, __u32);
	__type(value, struct known);
} known_code SEC(".maps");

SCRATCH(walks, struct walk, CONTEXT_SAMPLE + 1);
SCRATCH(blobs, struct blob_record, CONTEXT_SAMPLE + 1);

_Static_assert(sizeof(((struct walk *)0)->envelope) == sizeof(struct record_header) &&
		       offsetof(struct walk, result) - offsetof(struct walk, envelope) ==
			       offsetof(struct walk_record, result),
	       "a walk ends with a walk_record");

static __always_inline struct record_header *header_of(struct walk *walk)
{
	return (struct record_header *)walk->envelope;
}

static __always_inline __u64 code_hash(struct walk *walk, __u64 code, __u64 tag)
{
	const __u64 odd = 0x9e3779b97f4a7c15;
	__u64 hash = ((__u64)header_of(walk)->birth << 32 | walk->pid) * odd;

	hash = (hash ^ hash >> 32 ^ walk->config.serial) * odd;
	hash = (hash ^ hash >> 32 ^ code) * odd;
	return (hash ^ hash >> 32 ^ tag) * odd;
}

WALK_SERVICE long walk_read(struct walk *walk, void *to, __u32 size, __u64 address)
{
	return bpf_probe_read_user(to, size, (void *)address);
}

WALK_SERVICE int walk_knows(struct walk *walk, __u64 code, __u64 tag)
{
	__u64 hash = code_hash(walk, code, tag);
	struct known *known = scratch(&known_code, hash >> (64 - KNOWN_CODE_BITS));

	return known && known->hash == hash && known->time <= header_of(walk)->time;
}

WALK_SERVICE void walk_remember(struct walk *walk, __u64 code, __u64 tag)
{
	__u64 hash = code_hash(walk, code, tag);
	struct known *known = scratch(&known_code, hash >> (64 - KNOWN_CODE_BITS));

	if (known)
		*known = (struct known){ hash, header_of(walk)->time };
}

/* A function of its own, so that the verifier checks it once. */
__noinline int blob_send(struct walk *walk, const struct walk_frame *frame, __u32 part,
			 __u64 address, __u32 wanted)
{
	__u64 size = bounded(wanted, WALK_MAX_BLOB);
	struct blob_record *record;

	if (!walk || !frame)
		return -1;
	record = scratch(&blobs, header_of(walk)->context);
	if (!record || bpf_probe_read_user(record->blob.bytes, size, (void *)address))
		return -1;
	record->header = *header_of(walk);
	record->header.kind = RECORD_BLOB;
	record->serial = walk->config.serial;
	record->blob.code = frame->code;
	record->blob.tag = frame->tag;
	record->blob.part = part;
	record->blob.size = size;
	return (int)ring_send(&record->header, offsetof(struct blob_record, blob.bytes) + size,
			      false);
}

WALK_SERVICE long walk_send(struct walk *walk, const struct walk_frame *frame, __u32 part,
			    __u64 address, __u32 size)
{
	return blob_send(walk, frame, part, address, size);
}

#define BEGIN_CASE(name)     \
	case RUNTIME_##name: \
		return name##_begin(walk);
#define STEP_CASE(name)      \
	case RUNTIME_##name: \
		return name##_step(walk);

static __always_inline int runtime_begin(struct walk *walk)
{
	switch (walk->config.runtime) {
		FOR_EACH_RUNTIME(BEGIN_CASE)
	}
	return WALK_NONE;
}

static __always_inline int runtime_step(struct walk *walk)
{
	switch (walk->config.runtime) {
		FOR_EACH_RUNTIME(STEP_CASE)
	}
	return WALK_NONE;
}

struct walk_loop {
	struct walk *walk;
};

static long walk_step(__u32 index, struct walk_loop *loop)
{
	struct walk *walk = loop->walk;

	if (walk->result.status != WALK_MORE)
		return 1;
	walk->result.status = runtime_step(walk);
	return 0;
}

static __always_inline void trail_keep(const struct walk_trail *trail)
{
	struct thread_state *state = state_of(bpf_get_current_task_btf());

	if (state)
		state->trail = *trail;
}

/* Sends the language frames of the thread in `record`, and notes their number and end there. */
__noinline int walk_current(struct wait_record *record)
{
	struct walk_config *config;
	struct walk_loop loop;
	struct walk *walk;
	__u64 size;

	if (!record)
		return 0;
	config = scratch(&walk_configs, record->header.pid);
	walk = scratch(&walks, record->header.context);
	if (!config || !walk)
		return 0;
	walk->config = *config;
	walk->registers = record->registers;
	walk->pid = record->header.pid;
	walk->tid = record->header.tid;
	__builtin_memset(walk->cursor, 0, sizeof(walk->cursor));
	__builtin_memset(&walk->result, 0, offsetof(struct walk_result, frames));
	*header_of(walk) = record->header;
	header_of(walk)->kind = RECORD_WALK;
	walk->result.serial = config->serial;
	walk->trail.start = 0;

	walk->result.status = runtime_begin(walk);
	loop.walk = walk;
	bpf_loop(WALK_MAX_STEPS, walk_step, &loop, 0);
	if (walk->result.status == WALK_MORE)
		walk->result.status = WALK_CUT;
	record->language_depth = walk->result.count;
	trail_keep(&walk->trail);
	if (walk->result.stack_end)
		record->stack_end = walk->result.stack_end;
	size = offsetof(struct walk_record, result.frames) +
	       walk->result.count * sizeof(struct walk_frame);
	ring_send(header_of(walk), bounded(size, sizeof(struct walk_record)), false);
	return 0;
}

static __always_inline void walk_config_inherit(__u32 parent, __u32 child)
{
	struct walk_config *config = bpf_map_lookup_elem(&walk_configs, &parent);

	if (config)
		bpf_map_update_elem(&walk_configs, &child, config, BPF_ANY);
	else
		bpf_map_delete_elem(&walk_configs, &child);
}
