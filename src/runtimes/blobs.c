#include "runtimes/blobs.h"

#include <string.h>

#define MAX_BYTES (32 << 20)
#define ENTRY_BYTES 128 /* about what a key, its slot and a GBytes take */

struct key {
	u64 code, tag, detail;
};

struct blobs {
	GHashTable *parts; /* GBytes, by part */
	GHashTable *inherited,
		*bequest;     /* the like, never changed: from a parent, and for children */
	GHashTable *frames;   /* interned frames, by position and flags */
	GHashTable *complete; /* a set */
	size_t bytes;
};

static guint key_hash(gconstpointer pointer)
{
	const struct key *key = pointer;

	return ((key->code ^ key->tag) + key->detail * 31) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

static gboolean key_equal(gconstpointer left, gconstpointer right)
{
	return !memcmp(left, right, sizeof(struct key));
}

static void put(GHashTable *table, const struct key *key, gconstpointer value)
{
	g_hash_table_insert(table, g_memdup2(key, sizeof(*key)), (gpointer)value);
}

static void copy_part(gpointer key, gpointer bytes, gpointer table)
{
	put(table, key, g_bytes_ref(bytes));
}

static GHashTable *parts_new(void)
{
	return g_hash_table_new_full(key_hash, key_equal, g_free, (GDestroyNotify)g_bytes_unref);
}

/* One copy serves all the children that are born until the parent learns more. */
static GHashTable *bequest_of(struct blobs *parent)
{
	if (!parent->bequest) {
		parent->bequest = parts_new();
		if (parent->inherited)
			g_hash_table_foreach(parent->inherited, copy_part, parent->bequest);
		g_hash_table_foreach(parent->parts, copy_part, parent->bequest);
	}
	return g_hash_table_ref(parent->bequest);
}

struct blobs *blobs_new(struct blobs *parent)
{
	struct blobs *blobs = g_new0(struct blobs, 1);

	blobs->parts = parts_new();
	blobs->frames = g_hash_table_new_full(key_hash, key_equal, g_free, NULL);
	blobs->complete = g_hash_table_new_full(key_hash, key_equal, g_free, NULL);
	if (parent) {
		blobs->inherited = bequest_of(parent);
		blobs->bytes = parent->bytes;
	}
	return blobs;
}

void blobs_free(struct blobs *blobs)
{
	if (!blobs)
		return;
	g_hash_table_unref(blobs->parts);
	g_clear_pointer(&blobs->inherited, g_hash_table_unref);
	g_clear_pointer(&blobs->bequest, g_hash_table_unref);
	g_hash_table_unref(blobs->frames);
	g_hash_table_unref(blobs->complete);
	g_free(blobs);
}

static GBytes *part_at(const struct blobs *blobs, const struct key *key)
{
	GBytes *own = g_hash_table_lookup(blobs->parts, key);

	return own || !blobs->inherited ? own : g_hash_table_lookup(blobs->inherited, key);
}

void blobs_add(struct blobs *blobs, const struct walk_blob *blob)
{
	struct key key = { blob->code, blob->tag, blob->part };
	g_autoptr(GBytes) bytes = g_bytes_new(blob->bytes, MIN(blob->size, WALK_MAX_BLOB));
	GBytes *old = part_at(blobs, &key);

	if (old && g_bytes_equal(old, bytes))
		return;
	if (old) {
		blobs->bytes -= g_bytes_get_size(old);
		g_hash_table_remove_all(blobs->frames);
	}
	g_clear_pointer(&blobs->bequest, g_hash_table_unref);
	blobs->bytes += g_bytes_get_size(bytes);
	put(blobs->parts, &key, g_steal_pointer(&bytes));
}

GBytes *blobs_find(struct blobs *blobs, const struct walk_frame *frame, u32 part)
{
	return part_at(blobs, &(struct key){ frame->code, frame->tag, part });
}

bool blobs_full(const struct blobs *blobs)
{
	size_t entries = (size_t)g_hash_table_size(blobs->parts) +
			 g_hash_table_size(blobs->frames) + g_hash_table_size(blobs->complete);

	return blobs->bytes + entries * ENTRY_BYTES > MAX_BYTES;
}

bool blobs_complete(struct blobs *blobs, u64 code, u64 tag)
{
	return g_hash_table_contains(blobs->complete, &(struct key){ code, tag, 0 });
}

void blobs_set_complete(struct blobs *blobs, u64 code, u64 tag)
{
	put(blobs->complete, &(struct key){ code, tag, 0 }, NULL);
}

static struct key frame_key(const struct walk_frame *frame)
{
	return (struct key){ frame->code, frame->tag, (u64)frame->flags << 32 | frame->position };
}

const struct frame *blobs_frame(struct blobs *blobs, const struct walk_frame *frame)
{
	struct key key = frame_key(frame);

	return g_hash_table_lookup(blobs->frames, &key);
}

void blobs_set_frame(struct blobs *blobs, const struct walk_frame *frame,
		     const struct frame *decoded)
{
	struct key key = frame_key(frame);

	put(blobs->frames, &key, decoded);
}
