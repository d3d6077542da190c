/* Reading DWARF's encodings, which libdw does not export. Past the end, all reads give zero. */
#pragma once

#include "common/base.h"

#include <string.h>

struct dwarf_bytes {
	const u8 *at, *end;
};

/* Splits off the next `size` bytes, or what there is of them. */
static inline struct dwarf_bytes take_bytes(struct dwarf_bytes *bytes, u64 size)
{
	const u8 *start = bytes->at;

	if (start < bytes->end)
		bytes->at += MIN(size, (u64)(bytes->end - start));
	return (struct dwarf_bytes){ start, bytes->at };
}

static inline u8 take_byte(struct dwarf_bytes *bytes)
{
	return bytes->at < bytes->end ? *bytes->at++ : 0;
}

static inline u64 take_fixed(struct dwarf_bytes *bytes, u32 size)
{
	u64 value = 0;

	for (u32 i = 0; i < size; i++)
		value |= (u64)take_byte(bytes) << 8 * i;
	return value;
}

static inline u64 take_leb128(struct dwarf_bytes *bytes, bool is_signed)
{
	u64 value = 0;

	for (u32 shift = 0; shift < 64; shift += 7) {
		u8 byte = take_byte(bytes);

		value |= (u64)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return is_signed && byte & 0x40 ? value | UINT64_MAX << 7 << shift : value;
	}
	return value;
}

/* NULL if it does not end. */
static inline const char *take_string(struct dwarf_bytes *bytes)
{
	const u8 *start = bytes->at;
	const u8 *nul = start < bytes->end ? memchr(start, 0, bytes->end - start) : NULL;

	bytes->at = nul ? nul + 1 : bytes->end;
	return nul ? (const char *)start : NULL;
}
