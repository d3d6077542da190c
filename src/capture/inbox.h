/*
 * Gathers the kernel's records and gives them back in time order. A thread of its own empties the
 * kernel's buffers when they fill, so nothing is lost while a large file's symbols are read.
 */
#pragma once

#include "capture/hooks.h"

struct inbox;

/* NULL sets errno. */
struct inbox *inbox_open(const struct hooks *hooks);
void inbox_close(struct inbox *inbox);

/* Readable when records should be taken soon. */
int inbox_fd(const struct inbox *inbox);

/* Adds the records that a reading gave. */
void inbox_add(struct inbox *inbox, const GByteArray *records);

/* The records up to time `until`, in order. The caller frees each of them, and the array. */
GPtrArray *inbox_take(struct inbox *inbox, u64 until);

u64 inbox_lost(const struct inbox *inbox);
