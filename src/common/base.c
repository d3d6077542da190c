#include "common/base.h"

#define CHUNK_BYTES (64 * 1024)

/* GLib's own interning leaks a copy of its table as that grows. */
const char *intern(const char *text)
{
	static GStringChunk *all;
	static GMutex lock;

	if (!text)
		return NULL;
	g_mutex_lock(&lock);
	all = all ?: g_string_chunk_new(CHUNK_BYTES);
	text = g_string_chunk_insert_const(all, text);
	g_mutex_unlock(&lock);
	return text;
}
