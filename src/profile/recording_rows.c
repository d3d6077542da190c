/*
 * A blob is the number of rows as a varint, then a zlib stream, then any padding. The stream holds
 * one column after another. Each value is a zigzag varint: its difference from a guess that is made
 * from the row's earlier columns and from the row before. Most guesses are right.
 */
#include "profile/recording_rows.h"

#include <string.h>
#include <zlib.h>

#define MOST_COLUMNS (3 + TURN_LENGTHS)
#define LONGEST_VARINT 10
/* Blobs are padded to this, so that a small file cannot claim a vast amount of memory. */
#define MOST_ROWS_A_BYTE 16

enum meaning {
	AMOUNT,	       /* adds up over rows */
	SIGNED_AMOUNT, /* the same, and may be negative */
	MEASURE,       /* up to `most` */
	THREAD,
	CAUSE,
	WHOLE_COUNT, /* only a hint: a double's value plus 1 if that is whole, else 0 */
	COUNT,	     /* the double's bits */
};

struct field {
	enum meaning meaning;
	size_t offset, size;
	u64 most;
};

/* clang-format off */
#define FIELD(type, member, ...) \
	{ .offset = offsetof(struct type, member), .size = sizeof((struct type){}.member), \
	  .meaning = __VA_ARGS__ }
/* clang-format on */
#define UP_TO(limit) MEASURE, .most = (limit)

enum {
	USAGE_THREAD,
	USAGE_WALL,
	USAGE_ON_CPU,
	USAGE_RUNQUEUE,
	USAGE_BLOCKED
};

static const struct field usage_fields[] = {
	[USAGE_THREAD] = FIELD(usage, thread, THREAD),
	[USAGE_WALL] = FIELD(usage, totals.wall_ns, SIGNED_AMOUNT),
	[USAGE_ON_CPU] = FIELD(usage, totals.state_ns[STATE_ON_CPU], SIGNED_AMOUNT),
	[USAGE_RUNQUEUE] = FIELD(usage, totals.state_ns[STATE_RUNQUEUE], SIGNED_AMOUNT),
	[USAGE_BLOCKED] = FIELD(usage, totals.state_ns[STATE_BLOCKED], SIGNED_AMOUNT),
	FIELD(usage, totals.preempted_ns, SIGNED_AMOUNT),
	FIELD(usage, totals.throttled_ns, SIGNED_AMOUNT),
	FIELD(usage, totals.waits, SIGNED_AMOUNT),
	FIELD(usage, totals.preemptions, SIGNED_AMOUNT),
	FIELD(usage, totals.migrations, SIGNED_AMOUNT),
};

enum {
	TALLY_THREAD,
	TALLY_CAUSE,
	TALLY_FLAGS,
	TALLY_MAX,
	TALLY_BUCKET,
	TALLY_WHOLE,
	TALLY_TOTAL,
	TALLY_COUNT
};

static const struct field tally_fields[] = {
	[TALLY_THREAD] = FIELD(tally, thread, THREAD),
	[TALLY_CAUSE] = FIELD(tally, cause, CAUSE),
	[TALLY_FLAGS] = FIELD(tally, flags, UP_TO(2 * TALLY_UNFINISHED - 1)),
	[TALLY_MAX] = FIELD(tally, max_ns, UP_TO(RECORDING_MOST)),
	[TALLY_BUCKET] = FIELD(tally, bucket, UP_TO(G_MAXUINT16)),
	[TALLY_WHOLE] = FIELD(tally, count, WHOLE_COUNT),
	[TALLY_TOTAL] = FIELD(tally, total_ns, AMOUNT),
	[TALLY_COUNT] = FIELD(tally, count, COUNT),
	FIELD(tally, stalls, UP_TO(G_MAXUINT32)),
	FIELD(tally, stalled_ns, AMOUNT),
};

#define LENGTH(n) FIELD(turns, lengths[n], UP_TO(G_MAXUINT32))
#define FOUR_LENGTHS(n) LENGTH(n), LENGTH((n) + 1), LENGTH((n) + 2), LENGTH((n) + 3)

static const struct field turns_fields[] = {
	FIELD(turns, thread, THREAD),
	FIELD(turns, stalls, UP_TO(G_MAXUINT32)),
	FIELD(turns, stalled_ns, AMOUNT),
	FOUR_LENGTHS(0),
	FOUR_LENGTHS(4),
	FOUR_LENGTHS(8),
	FOUR_LENGTHS(12),
	FOUR_LENGTHS(16),
	FOUR_LENGTHS(20),
};
G_STATIC_ASSERT(G_N_ELEMENTS(turns_fields) == MOST_COLUMNS);

enum {
	STALL_START,
	STALL_DURATION,
	STALL_ON_CPU,
	STALL_RUNQUEUE,
	STALL_BLOCKED
};

static const struct field stall_fields[] = {
	[STALL_START] = FIELD(stall, start_ns, UP_TO(RECORDING_MOST)),
	[STALL_DURATION] = FIELD(stall, duration_ns, AMOUNT),
	[STALL_ON_CPU] = FIELD(stall, state_ns[STATE_ON_CPU], AMOUNT),
	[STALL_RUNQUEUE] = FIELD(stall, state_ns[STATE_RUNQUEUE], AMOUNT),
	[STALL_BLOCKED] = FIELD(stall, state_ns[STATE_BLOCKED], AMOUNT),
	FIELD(stall, thread, THREAD),
	FIELD(stall, cause, CAUSE),
	FIELD(stall, ready, UP_TO(G_MAXUINT32)),
	FIELD(stall, unfinished, UP_TO(1)),
};

#define LAYOUT(array, fields) offsetof(struct profile, array), fields, G_N_ELEMENTS(fields)

static const struct layout {
	size_t array; /* in the profile */
	const struct field *fields;
	u32 count;
} layouts[ROW_KINDS] = {
	[ROWS_USAGES] = { LAYOUT(usages, usage_fields) },
	[ROWS_TALLIES] = { LAYOUT(tallies, tally_fields) },
	[ROWS_TURNS] = { LAYOUT(turns, turns_fields) },
	[ROWS_STALLS] = { LAYOUT(stalls, stall_fields) },
};

union real {
	double value;
	u64 bits;
};

static u64 guess_tally(u32 column, const u64 *row, const u64 *before)
{
	u64 whole = row[TALLY_WHOLE];

	switch (column) {
	case TALLY_THREAD:
		return before[column];
	case TALLY_BUCKET:
		return bucket_of(row[TALLY_MAX]);
	case TALLY_TOTAL:
		return whole ? row[TALLY_MAX] * (whole - 1) : 0;
	case TALLY_COUNT:
		if (whole || !row[TALLY_MAX])
			return (union real){ (double)(whole - 1) }.bits;
		return (union real){ (double)row[TALLY_TOTAL] / (double)row[TALLY_MAX] }.bits;
	default:
		return 0;
	}
}

/* A guess is part of the format: changing one makes every recording unreadable. */
static inline u64 guess(enum row_kind kind, u32 column, const u64 *row, const u64 *before)
{
	if (kind == ROWS_TALLIES)
		return guess_tally(column, row, before);
	if (kind == ROWS_USAGES && column == USAGE_BLOCKED)
		return row[USAGE_WALL] - row[USAGE_ON_CPU] - row[USAGE_RUNQUEUE];
	if (kind == ROWS_STALLS && column == STALL_BLOCKED)
		return row[STALL_DURATION] - row[STALL_ON_CPU] - row[STALL_RUNQUEUE];
	return !column || (kind == ROWS_USAGES && column == USAGE_WALL) ? before[column] : 0;
}

static GArray *rows_of(const struct profile *profile, enum row_kind kind)
{
	return G_STRUCT_MEMBER(GArray *, profile, layouts[kind].array);
}

static void varint_put(GString *to, u64 value)
{
	for (; value > 0x7f; value >>= 7)
		g_string_append_c(to, (char)(value | 0x80));
	g_string_append_c(to, (char)value);
}

/* Stops at `end`, where the caller finds that bytes were missing. */
static inline u64 varint_take(const u8 **at, const u8 *end)
{
	u64 value = 0;

	for (u32 shift = 0; *at < end; shift += 7) {
		u8 byte = *(*at)++;

		value |= (u64)(byte & 0x7f) << (shift & 63);
		if (byte <= 0x7f)
			break;
	}
	return value;
}

static u64 field_get(const struct field *field, const char *row, cause_numberer *number,
		     void *context)
{
	const void *at = row + field->offset;
	const struct cause *cause;
	double count;

	switch (field->meaning) {
	case CAUSE:
		cause = *(const struct cause *const *)at;
		return cause ? 1 + number(context, cause) : 0;
	case WHOLE_COUNT:
		count = *(const double *)at;
		return count >= 0 && count < G_MAXUINT32 && (u32)count == count ? 1 + (u32)count
										: 0;
	default:
		return number_get(at, field->size);
	}
}

static struct blob blob_make(u32 count, const GString *stream)
{
	GString *blob = g_string_new(NULL);
	uLongf size = compressBound(stream->len);
	size_t start;

	varint_put(blob, count);
	start = blob->len;
	g_string_set_size(blob, start + size);
	if (compress2((u8 *)blob->str + start, &size, (u8 *)stream->str, stream->len, 4) != Z_OK)
		g_error("zlib is out of memory");
	g_string_truncate(blob, start + size);
	while (blob->len * MOST_ROWS_A_BYTE < count)
		g_string_append_c(blob, 0);
	size = blob->len;
	return (struct blob){ (u8 *)g_string_free(blob, FALSE), size };
}

struct blob rows_pack(const struct profile *profile, enum row_kind kind, u32 slice,
		      cause_numberer *number, void *context)
{
	const struct layout *layout = &layouts[kind];
	GArray *rows = rows_of(profile, kind);
	guint first = profile_first_row(rows, slice), end = profile_first_row(rows, slice + 1);
	u64 values[MOST_COLUMNS] = {}, before[MOST_COLUMNS] = {};
	g_autoptr(GString) stream = g_string_new(NULL);
	GString *columns[MOST_COLUMNS];

	if (first == end)
		return (struct blob){};
	for (u32 column = 0; column < layout->count; column++)
		columns[column] = g_string_sized_new(end - first);
	for (size_t i = first; i < end; i++) {
		const char *row = rows->data + i * g_array_get_element_size(rows);

		for (u32 column = 0; column < layout->count; column++) {
			u64 miss;

			values[column] = field_get(&layout->fields[column], row, number, context);
			miss = values[column] - guess(kind, column, values, before);
			varint_put(columns[column], miss << 1 ^ -(miss >> 63));
			before[column] = values[column];
		}
	}
	for (u32 column = 0; column < layout->count; column++) {
		g_string_append_len(stream, columns[column]->str, (gssize)columns[column]->len);
		g_string_free(columns[column], TRUE);
	}
	return blob_make(end - first, stream);
}

struct unpacker {
	struct profile *profile;
	const GPtrArray *causes;
	u64 sums[ROW_KINDS][MOST_COLUMNS];
};

struct unpacker *unpacker_new(struct profile *profile, const GPtrArray *causes)
{
	return g_memdup2(&(struct unpacker){ .profile = profile, .causes = causes },
			 sizeof(struct unpacker));
}

void unpacker_free(struct unpacker *unpacker)
{
	g_free(unpacker);
}

static inline bool field_set(const struct unpacker *unpacker, const struct field *field, char *row,
			     u64 value, u64 *sum)
{
	const GPtrArray *causes = unpacker->causes;
	double count = (union real){ .bits = value }.value;
	u64 size = field->meaning == SIGNED_AMOUNT && (s64)value < 0 ? -value : value;

	if (field->meaning == WHOLE_COUNT)
		return true;
	number_set(row + field->offset, field->size, value);
	switch (field->meaning) {
	case MEASURE:
		return value <= field->most;
	case THREAD:
		return value < unpacker->profile->threads->len;
	case CAUSE:
		if (value && value <= causes->len)
			G_STRUCT_MEMBER(gpointer, row, field->offset) = causes->pdata[value - 1];
		return value <= causes->len;
	case COUNT:
		if (!(count >= 0 && count <= (double)RECORDING_MOST))
			return false;
		size = (u64)count;
		G_GNUC_FALLTHROUGH;
	default:
		*sum += size;
		return size <= RECORDING_MOST && *sum <= RECORDING_MOST;
	}
}

/* Finds where each column starts. False unless the stream is exactly that many values. */
static bool columns_find(const u8 **columns, u32 count, u64 rows, const u8 *at, const u8 *end)
{
	for (u32 column = 0; column < count; column++) {
		columns[column] = at;
		for (u64 left = rows; left; left -= *at++ <= 0x7f)
			if (at == end)
				return false;
	}
	return at == end;
}

bool unpacker_add(struct unpacker *unpacker, enum row_kind kind, u32 slice, struct blob packed)
{
	const struct layout *layout = &layouts[kind];
	GArray *rows = rows_of(unpacker->profile, kind);
	size_t first = rows->len, row_size = g_array_get_element_size(rows);
	u64 values[MOST_COLUMNS] = {}, before[MOST_COLUMNS] = {}, count;
	const u8 *at = packed.bytes, *columns[MOST_COLUMNS];
	u16 last_bucket = bucket_of(RECORDING_MOST);
	g_autofree u8 *stream = NULL;
	uLongf size;

	if (!packed.size)
		return true;
	count = varint_take(&at, packed.bytes + packed.size);
	if (count > packed.size * MOST_ROWS_A_BYTE || count > G_MAXINT32 - first)
		return false;
	size = count * layout->count * LONGEST_VARINT;
	stream = g_try_malloc(size);
	if (!stream || uncompress(stream, &size, at, packed.bytes + packed.size - at) != Z_OK ||
	    !columns_find(columns, layout->count, count, stream, stream + size))
		return false;
	g_array_set_size(rows, first + count);
	for (size_t i = first; i < rows->len; i++) {
		char *row = memset(rows->data + i * row_size, 0, row_size);

		*(u32 *)(void *)row = slice;
		for (u32 column = 0; column < layout->count; column++) {
			u64 miss = varint_take(&columns[column], stream + size);

			values[column] =
				guess(kind, column, values, before) + (miss >> 1 ^ -(miss & 1));
			before[column] = values[column];
			if (!field_set(unpacker, &layout->fields[column], row, values[column],
				       &unpacker->sums[kind][column]))
				return false;
		}
		if (kind == ROWS_TALLIES &&
		    (!values[TALLY_CAUSE] || values[TALLY_BUCKET] > last_bucket))
			return false;
	}
	return true;
}
