/*
 * A blob is the number of rows as a varint, then a zlib stream, then any padding. The stream holds
 * one column after another. Each value is a zigzag varint: its difference from a guess that is made
 * from the row's earlier columns and from the row before. Most guesses are right.
 */
#include "profile/recording_rows.h"

#include <math.h>
#include <zlib.h>

#define MOST_COLUMNS (3 + TURN_LENGTHS)
#define LONGEST_VARINT 10
#define LAST_BUCKET 1000
#define OUTPUT_STEP 4096
#define FEW_ROWS 200
/* Blobs are padded to this, so that a small file cannot claim a vast amount of memory. */
#define MOST_ROWS_A_BYTE 16

enum meaning {
	AMOUNT,	       /* adds up over rows */
	SIGNED_AMOUNT, /* the same, and may be negative */
	MEASURE,       /* up to `most` */
	THREAD,
	CAUSE,
	COUNT, /* a double, as its bits */
	/* Stand before the field itself, only to make its guess: see rough(). */
	ROUGH_NUMBER,
	ROUGH_COUNT,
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
	TALLY_CAUSE,
	TALLY_FLAGS,
	TALLY_BUCKET,
	TALLY_THREAD,
	TALLY_ROUGH_MAX,
	TALLY_MAX,
	TALLY_ROUGH_TOTAL,
	TALLY_TOTAL,
	TALLY_ROUGH_COUNT,
	TALLY_COUNT
};

static const struct field tally_fields[] = {
	[TALLY_CAUSE] = FIELD(tally, cause, CAUSE),
	[TALLY_FLAGS] = FIELD(tally, flags, UP_TO(2 * TALLY_UNFINISHED - 1)),
	[TALLY_BUCKET] = FIELD(tally, bucket, UP_TO(LAST_BUCKET)),
	[TALLY_THREAD] = FIELD(tally, thread, THREAD),
	[TALLY_ROUGH_MAX] = FIELD(tally, max_ns, ROUGH_NUMBER),
	[TALLY_MAX] = FIELD(tally, max_ns, UP_TO(RECORDING_MOST)),
	[TALLY_ROUGH_TOTAL] = FIELD(tally, total_ns, ROUGH_NUMBER),
	[TALLY_TOTAL] = FIELD(tally, total_ns, AMOUNT),
	[TALLY_ROUGH_COUNT] = FIELD(tally, count, ROUGH_COUNT),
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

/* Loading is fast only if the compiler sees through the tables, for each column of a tally. */
#define UNFOLDED static inline __attribute__((always_inline))

#define ROUGH_STEPS 64 /* for each doubling: all that is left of an estimate once it is sealed */
#define ROUGH_SHIFT 46
#define ROUGH_HALF ((u64)1022 * ROUGH_STEPS)

/* A number's exponent and first digits. */
UNFOLDED u64 rough(double value)
{
	return value > 0.5 ? ((union real){ value }.bits >> ROUGH_SHIFT) - ROUGH_HALF : 0;
}

UNFOLDED union real rough_value(u64 rough)
{
	return (union real){ .bits = rough && rough < 63 * ROUGH_STEPS
					     ? (rough + ROUGH_HALF) << ROUGH_SHIFT
					     : 0 };
}

/* Nearly rough() of a bucket's shortest length: a parabola stands in for the power of two. */
UNFOLDED u64 rough_of_bucket(u64 bucket)
{
	u64 step = (bucket - 1) % 16;

	return bucket ? ROUGH_STEPS + 4 * (bucket - 1) - step * (16 - step) * 11 / 128 : 0;
}

/* Tallies come in the order of their first four columns: see rows_settle_tallies(). */
UNFOLDED u64 guess_tally(u32 column, const u64 *row, const u64 *before)
{
	bool follows = row[TALLY_CAUSE] == before[TALLY_CAUSE];
	bool estimated = row[TALLY_FLAGS] & TALLY_ESTIMATED;
	double max = (double)(s64)row[TALLY_MAX], total = (double)(s64)row[TALLY_TOTAL];

	switch (column) {
	case TALLY_CAUSE:
	case TALLY_FLAGS:
		return before[column];
	case TALLY_BUCKET:
		return follows ? before[column] : 0;
	case TALLY_THREAD:
		return follows && row[TALLY_BUCKET] == before[TALLY_BUCKET] ? before[column] : 0;
	case TALLY_ROUGH_MAX:
		return rough_of_bucket(row[TALLY_BUCKET]);
	case TALLY_MAX:
		return (s64)rough_value(row[TALLY_ROUGH_MAX]).value;
	case TALLY_ROUGH_TOTAL:
		return estimated ? before[column] : row[TALLY_ROUGH_MAX];
	case TALLY_TOTAL:
		if (row[TALLY_ROUGH_TOTAL] == row[TALLY_ROUGH_MAX])
			return row[TALLY_MAX];
		return (s64)rough_value(row[TALLY_ROUGH_TOTAL]).value;
	case TALLY_ROUGH_COUNT:
		return rough(max > 0 && estimated ? total / max : 1);
	case TALLY_COUNT:
		return rough_value(row[TALLY_ROUGH_COUNT]).bits;
	default:
		return 0;
	}
}

/* A guess is part of the format: changing one makes every recording unreadable. */
UNFOLDED u64 guess(enum row_kind kind, u32 column, const u64 *row, const u64 *before)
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

UNFOLDED u64 varint_take(const u8 **at, const u8 *end)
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

	switch (field->meaning) {
	case CAUSE:
		return number(context, *(const struct cause *const *)at);
	case ROUGH_NUMBER:
		return rough((double)number_get(at, field->size));
	case ROUGH_COUNT:
		return rough(*(const double *)at);
	default:
		return number_get(at, field->size);
	}
}

/* Each column is a block of the stream, to have a Huffman code of its own. Frees the columns. */
static struct blob blob_make(u32 count, GString **columns, u32 column_count)
{
	GString *blob = g_string_new(NULL);
	z_stream stream = {};
	size_t size;

	varint_put(blob, count);
	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, 12, 7, Z_RLE) != Z_OK)
		g_error("zlib is out of memory");
	for (u32 i = 0; i < column_count; i++) {
		bool last = i + 1 == column_count;

		stream.next_in = (u8 *)columns[i]->str;
		stream.avail_in = columns[i]->len;
		do {
			stream.avail_out = OUTPUT_STEP;
			g_string_set_size(blob, blob->len + OUTPUT_STEP);
			stream.next_out = (u8 *)blob->str + blob->len - OUTPUT_STEP;
			deflate(&stream, last ? Z_FINISH : count > FEW_ROWS ? Z_BLOCK : Z_NO_FLUSH);
			g_string_truncate(blob, blob->len - stream.avail_out);
		} while (!stream.avail_out);
		g_string_free(columns[i], TRUE);
	}
	deflateEnd(&stream);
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
	GString *columns[MOST_COLUMNS] = {};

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
		}
		memcpy(before, values, layout->count * sizeof(u64));
	}
	return blob_make(end - first, columns, layout->count);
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

UNFOLDED bool field_set(const struct unpacker *unpacker, const struct field *field, char *row,
			u64 value, u64 *sum)
{
	const GPtrArray *causes = unpacker->causes;
	double count = fabs((union real){ .bits = value }.value);
	u64 size = field->meaning == SIGNED_AMOUNT && (s64)value < 0 ? -value : value;

	if (field->meaning >= ROUGH_NUMBER)
		return true;
	number_set(row + field->offset, field->size, value);
	switch (field->meaning) {
	case MEASURE:
		return value <= field->most;
	case THREAD:
		return value < unpacker->profile->threads->len;
	case CAUSE:
		if (value >= causes->len)
			return false;
		G_STRUCT_MEMBER(gpointer, row, field->offset) = causes->pdata[value];
		return true;
	case COUNT:
		if (!(count <= (double)RECORDING_MOST))
			return false;
		size = (s64)count;
		G_GNUC_FALLTHROUGH;
	default:
		*sum += size;
		return size <= RECORDING_MOST && *sum <= RECORDING_MOST;
	}
}

/* False unless the stream is exactly `count` values. */
static bool misses_take(u64 *misses, size_t count, const u8 *at, const u8 *end)
{
	for (; count && at < end; count--) {
		u64 zigzag = *at <= 0x7f ? *at++ : varint_take(&at, end);

		*misses++ = zigzag >> 1 ^ -(zigzag & 1);
	}
	return !count && at == end;
}

UNFOLDED bool rows_fill(struct unpacker *unpacker, enum row_kind kind, u32 slice, const u64 *misses,
			size_t count)
{
	const struct layout *layout = &layouts[kind];
	GArray *rows = rows_of(unpacker->profile, kind);
	size_t first = rows->len, row_size = g_array_get_element_size(rows);
	u64 values[MOST_COLUMNS] = {}, before[MOST_COLUMNS] = {};
	char *row = g_array_set_size(rows, first + count)->data + first * row_size;
	bool sound = true;

	memset(row, 0, count * row_size);
	for (size_t i = 0; i < count; i++, row += row_size) {
		number_set(row, sizeof(slice), slice);
#pragma GCC unroll 12
		for (u32 column = 0; column < layout->count; column++) {
			values[column] =
				guess(kind, column, values, before) + misses[column * count + i];
			sound &= field_set(unpacker, &layout->fields[column], row, values[column],
					   &unpacker->sums[kind][column]);
		}
		memcpy(before, values, layout->count * sizeof(u64));
	}
	return sound;
}

bool unpacker_add(struct unpacker *unpacker, enum row_kind kind, u32 slice, struct blob packed)
{
	const u8 *at = packed.bytes;
	g_autofree u64 *misses = NULL;
	g_autofree u8 *stream = NULL;
	size_t count, values;
	uLongf size;

	if (!packed.size)
		return true;
	count = varint_take(&at, packed.bytes + packed.size);
	if (count > packed.size * MOST_ROWS_A_BYTE ||
	    count > G_MAXINT32 - rows_of(unpacker->profile, kind)->len)
		return false;
	values = count * layouts[kind].count;
	size = values * LONGEST_VARINT;
	stream = g_try_malloc(size);
	misses = g_try_new0(u64, values);
	if (!stream || !misses ||
	    uncompress(stream, &size, at, packed.bytes + packed.size - at) != Z_OK ||
	    !misses_take(misses, values, stream, stream + size))
		return false;
	if (kind == ROWS_TALLIES)
		return rows_fill(unpacker, ROWS_TALLIES, slice, misses, count);
	return rows_fill(unpacker, kind, slice, misses, count);
}
