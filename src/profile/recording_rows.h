/*
 * The rows of one slice, packed without loss. A busy hour has millions of them, and as rows of SQL
 * they would take ten times the room and the time.
 */
#pragma once

#include <string.h>

#include "profile/profile.h"

/* No figure of a recording is larger, nor any sum of one column: so adding them cannot overflow. */
#define RECORDING_MOST (UINT64_C(1) << 62)

enum row_kind {
	ROWS_USAGES,
	ROWS_TALLIES,
	ROWS_TURNS,
	ROWS_STALLS,
	ROW_KINDS
};

struct blob {
	const u8 *bytes;
	size_t size;
};

typedef u64 cause_numberer(void *context, const struct cause *cause);

/* Free its bytes. */
struct blob rows_pack(const struct profile *profile, enum row_kind kind, u32 slice,
		      cause_numberer *number, void *context);

struct unpacker;

/* Adds rows to `profile`, whose threads are all there. `causes` are in order of their numbers. */
struct unpacker *unpacker_new(struct profile *profile, const GPtrArray *causes);

/* False if the bytes are damaged or hold impossible values. */
bool unpacker_add(struct unpacker *unpacker, enum row_kind kind, u32 slice, struct blob packed);

void unpacker_free(struct unpacker *unpacker);

/* An unsigned field of 1, 2, 4 or 8 bytes, on a little-endian machine. */
static inline u64 number_get(const void *at, size_t size)
{
	u64 value = 0;

	memcpy(&value, at, size);
	return value;
}

static inline void number_set(void *at, size_t size, u64 value)
{
	/* A copy of a fixed size is one instruction, and loading makes millions. */
	if (size == sizeof(u64))
		memcpy(at, &value, sizeof(u64));
	else if (size == sizeof(u32))
		memcpy(at, &value, sizeof(u32));
	else if (size == sizeof(u16))
		memcpy(at, &value, sizeof(u16));
	else
		memcpy(at, &value, sizeof(u8));
}
