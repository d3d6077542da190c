/* What every file uses: GLib, integer names, units of time and loops over GLib's arrays. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t s32;
typedef int64_t s64;

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

/* What stands for a unit or a cgroup in the processes that are kernel threads. */
#define KERNEL_SERVICE "[kernel]"

/* Declares `item`, a pointer to each element of a GArray of `type` in turn. */
#define for_each_item(type, item, array)                     \
	for (__typeof__(type) *item = (void *)(array)->data; \
	     item && item < (__typeof__(type) *)(void *)(array)->data + (array)->len; item++)

/* Declares `item`, each pointer to `type` of a GPtrArray in turn. It must hold no NULL. */
#define for_each_pointer(type, item, array)                                        \
	for (__typeof__(type) **item##_at = (void *)(array)->pdata, *item;         \
	     item##_at && (gpointer *)item##_at < (array)->pdata + (array)->len && \
	     (item = *item##_at);                                                  \
	     item##_at++)

/* Adds a word to a hash. */
static inline u64 hash_mix(u64 hash, u64 word)
{
	hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 32;
}

/* Such a process has goroutines, which roam over its threads. */
static inline bool runtime_is_go(const char *runtime)
{
	return !g_strcmp0(runtime, "go");
}

/* `part` as a fraction of `whole`, or 0 if that is 0. */
static inline double fraction_of(double part, double whole)
{
	return whole > 0 ? part / whole : 0;
}

/* For sorting in descending order. */
#define COMPARE_DOWN(a, b) (((a) < (b)) - ((a) > (b)))

/* The one copy of a string, kept for the life of the program. NULL gives NULL. */
const char *intern(const char *text);
