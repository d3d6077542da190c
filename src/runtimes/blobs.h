/* What is known of one process's code: the blobs that walkers sent, and frames made from them. */
#pragma once

#include "common/frame.h"
#include "runtimes/walk.h"

struct blobs;

/* An empty store, or with `parent` one that starts with its blobs. */
struct blobs *blobs_new(struct blobs *parent);

void blobs_free(struct blobs *blobs);

/* Keeps a blob, in place of any with the same code, tag and part. */
void blobs_add(struct blobs *blobs, const struct walk_blob *blob);

/* A part of this frame's code, or NULL. */
GBytes *blobs_find(struct blobs *blobs, const struct walk_frame *frame, u32 part);

/* Whether the store has outgrown its share of memory, and should be replaced. */
bool blobs_full(const struct blobs *blobs);

/* Whether blobs_set_complete() was called for this code. */
bool blobs_complete(struct blobs *blobs, u64 code, u64 tag);

/* Notes that every blob of this code is here. */
void blobs_set_complete(struct blobs *blobs, u64 code, u64 tag);

/* The frame kept for this code, tag, position and flags, or NULL. */
const struct frame *blobs_frame(struct blobs *blobs, const struct walk_frame *frame);

/* Keeps a decoded frame until one of the blobs changes. */
void blobs_set_frame(struct blobs *blobs, const struct walk_frame *frame,
		     const struct frame *decoded);
