#include "symbols/packed.h"

#include <zlib.h>

/* A bookmark takes 40 KB, and inflating this much takes a millisecond. */
#define MIN_INTERVAL (256 << 10)
/* Of the packed size, which makes some 100 bookmarks at most. */
#define INTERVAL_DIVISOR 32

struct packed {
	z_stream *cursor;
	u64 interval;
	GPtrArray *bookmarks; /* copies of the cursor at each multiple of the interval so far */
};

static void stream_free(gpointer stream)
{
	inflateEnd(stream);
	g_free(stream);
}

static z_stream *stream_copy(z_stream *stream)
{
	z_stream *copy = g_new0(z_stream, 1);

	inflateCopy(copy, stream);
	return copy;
}

struct packed *packed_new(const u8 *bytes, size_t size)
{
	struct packed *packed = g_new(struct packed, 1);

	packed->interval = MAX(MIN_INTERVAL, size / INTERVAL_DIVISOR);
	packed->cursor = g_new0(z_stream, 1);
	packed->cursor->next_in = (u8 *)bytes;
	packed->cursor->avail_in = MIN(size, UINT_MAX);
	inflateInit(packed->cursor);
	inflateValidate(packed->cursor,
			false); /* the checksum is at an end that is seldom reached */
	packed->bookmarks = g_ptr_array_new_with_free_func(stream_free);
	g_ptr_array_add(packed->bookmarks, stream_copy(packed->cursor));
	return packed;
}

void packed_free(struct packed *packed)
{
	if (!packed)
		return;
	stream_free(packed->cursor);
	g_ptr_array_unref(packed->bookmarks);
	g_free(packed);
}

/* Moves the cursor on to `end`, storing what it passes at `to` unless that is NULL. */
static bool advance(struct packed *packed, u64 end, u8 *to)
{
	z_stream *cursor = packed->cursor;
	u8 skipped[64 << 10];

	while (cursor->total_out < end) {
		u64 next_bookmark = packed->bookmarks->len * packed->interval;
		size_t size = MIN(MIN(end, next_bookmark) - cursor->total_out, sizeof(skipped));

		cursor->next_out = to ? to : skipped;
		cursor->avail_out = size;
		if (inflate(cursor, Z_NO_FLUSH) < Z_OK || cursor->avail_out)
			return false;
		if (to)
			to += size;
		if (cursor->total_out == next_bookmark)
			g_ptr_array_add(packed->bookmarks, stream_copy(cursor));
	}
	return true;
}

bool packed_read(struct packed *packed, u64 offset, u8 *to, size_t size)
{
	guint nearest = MIN(offset / packed->interval, packed->bookmarks->len - 1);
	z_stream *bookmark = packed->bookmarks->pdata[nearest];

	if (packed->cursor->total_out > offset || packed->cursor->total_out < bookmark->total_out) {
		stream_free(packed->cursor);
		packed->cursor = stream_copy(bookmark);
	}
	return advance(packed, offset, NULL) && advance(packed, offset + size, to);
}
