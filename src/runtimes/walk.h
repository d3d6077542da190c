/*
 * What a frame walker sees. Each walker is written once and compiled twice: into BPF for waits
 * that end (bpf/walk.h), and into user space for open waits and tests (walk.c).
 *
 * A walker named NAME is two functions, in NAME_walk.h:
 *	WALK_FUNCTION int NAME_begin(struct walk *walk);	finds the thread's innermost frame
 *	WALK_FUNCTION int NAME_step(struct walk *walk);		a bounded piece of work
 * Each returns an enum walk_status, and `step` is called while that is WALK_MORE. A step holds no
 * long loop: the verifier checks it once, and its cost is paid at every start. BPF allows eight
 * nested calls, of which the hook has used five on reaching `step`; WALK_INLINE costs none. They
 * share 512 bytes of stack, of which a walker may use 256, so structures go in `scratch`.
 */
#pragma once

#include "common/x86_64.h"

#define WALK_MAX_FRAMES 512
#define WALK_MAX_STEPS (4 * WALK_MAX_FRAMES)
#define WALK_MAX_BLOB 4096
#define WALK_TRAIL_HOPS 3

enum walk_status {
	WALK_NONE, /* no walk was made */
	WALK_MORE,
	WALK_DONE,
	WALK_CUT,	 /* deeper than the limits above */
	WALK_UNREADABLE, /* a read failed, or what it gave made no sense */
};

/* What user space has learned of one process: addresses and offsets, in the walker's own layout. */
struct walk_config {
	__u32 runtime; /* an enum runtime_id */
	__u32 serial;  /* new for each program that a process runs */
	__u64 data[31];
};

/* What the fields mean is between a walker and its runtime's file. */
struct walk_frame {
	__u64 code; /* with `tag`, the identity of a piece of code: addresses alone are reused */
	__u64 tag;
	__u64 anchor; /* an address on the C stack, which places the frame among native ones */
	__u32 position;
	__u32 flags;
};

struct walk_result {
	__u32 serial; /* of the config that it was made with */
	__u16 status;
	__u16 count;
	__u64 stack_end; /* where the native stack ends, if the runtime knows better; else 0 */
	__u64 notes[4];	 /* for the runtime's own use */
	struct walk_frame frames[WALK_MAX_FRAMES]; /* innermost first; only `count` are sent */
};

/* Bytes copied on first sight of a piece of code: a name, a path, a line table. */
struct walk_blob {
	__u64 code, tag;
	__u32 part;
	__u32 size;
	__u8 bytes[WALK_MAX_BLOB]; /* only `size` are sent */
};

/*
 * Optional: pointers that lead to the thread's current line, at any later time too. Waits from
 * different lines are sampled apart by the last of them, or by the frames that it points to.
 */
struct walk_trail {
	__u64 start;
	__s16 offsets[WALK_TRAIL_HOPS]; /* of each next word, from the last */
	__u8 hops;
	__u8 frame_size;
	__u8 code, position, caller; /* the offsets of a frame's words */
};

struct walk {
	struct walk_config config;
	struct registers registers;
	struct walk_trail trail;
	__u32 pid, tid;	   /* as offcpu sees them */
	__u64 cursor[32];  /* the walker's own state, zero at first */
	__u64 scratch[32]; /* for reads: an index made from a __u8 offset needs no check */
	__u64 envelope[4]; /* not the walker's: the header that the result is sent under */
	struct walk_result result;
};

#ifdef __bpf__
#define WALK_FUNCTION __noinline
#define WALK_INLINE static __always_inline
#define WALK_SERVICE static __always_inline
#else
#define WALK_FUNCTION static inline
#define WALK_INLINE static inline
#define WALK_SERVICE
#endif

/* Reads the target's memory and returns 0, or zeroes `to` and returns non-zero. */
WALK_SERVICE long walk_read(struct walk *walk, void *to, __u32 size, __u64 address);

/* Whether this code's blobs have been sent for this process. */
WALK_SERVICE int walk_knows(struct walk *walk, __u64 code, __u64 tag);

/* Sends up to WALK_MAX_BLOB bytes of the target's memory as a blob. Returns 0 if it did. */
WALK_SERVICE long walk_send(struct walk *walk, const struct walk_frame *frame, __u32 part,
			    __u64 address, __u32 size);

/* Notes that all of this code's blobs were sent. Left out after a failure, they are tried again. */
WALK_SERVICE void walk_remember(struct walk *walk, __u64 code, __u64 tag);

/* Adds a frame to the result, and returns WALK_MORE or WALK_CUT. */
WALK_INLINE int walk_push(struct walk *walk, const struct walk_frame *frame)
{
	__u64 count = walk->result.count;

	if (count >= WALK_MAX_FRAMES)
		return WALK_CUT;
	walk->result.frames[count] = *frame;
	walk->result.count = count + 1;
	return WALK_MORE;
}

/* The word at `address`, or 0. */
WALK_INLINE __u64 walk_word(struct walk *walk, __u64 address)
{
	__u64 word;

	walk_read(walk, &word, sizeof(word), address);
	return word;
}

/* The 32 bits at `address`, or 0. */
WALK_INLINE __u32 walk_u32(struct walk *walk, __u64 address)
{
	__u32 value;

	walk_read(walk, &value, sizeof(value), address);
	return value;
}

/* The second half of `scratch`, for a structure that is read while the first half is in use. */
WALK_INLINE void *walk_spare(struct walk *walk)
{
	return &walk->scratch[16];
}

/* Adds a value to a hash, for making tags. */
WALK_INLINE __u64 walk_mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

/* A frame whose blobs are sent over several steps. It is kept in the cursor. */
struct walk_sending {
	struct walk_frame frame;
	__u64 failed;
};

/* Clears `sending`, and returns its frame to be filled in. */
WALK_INLINE struct walk_frame *walk_start_sending(struct walk_sending *sending)
{
	*sending = (struct walk_sending){ 0 };
	return &sending->frame;
}

/* Like walk_send(), but notes a failure for walk_finish_sending(). */
WALK_INLINE void walk_send_part(struct walk *walk, struct walk_sending *sending, __u32 part,
				__u64 address, __u32 size)
{
	sending->failed |= walk_send(walk, &sending->frame, part, address, size);
}

/* Calls walk_remember() unless a part failed. */
WALK_INLINE void walk_finish_sending(struct walk *walk, const struct walk_sending *sending)
{
	if (!sending->failed)
		walk_remember(walk, sending->frame.code, sending->frame.tag);
}
