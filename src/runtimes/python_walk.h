/*
 * Walks CPython's frames. In a walk_frame, `code` is the code object, `flags` its first line, and
 * `position` the current instruction's offset in bytes, negative before the first one.
 */
#pragma once

#include "runtimes/walk.h"

/* Offsets and sizes, which scripts/python-layouts explains. Zero where a version has none. */
struct python_layout {
	__u8 minor;
	__u8 thread_id, thread_interpreter, thread_frame, thread_cframe;
	__u8 cframe_frame, cframe_previous;
	__u8 frame_size, frame_previous, frame_code, frame_instruction, frame_owner;
	__u8 owner_generator, owner_entry;
	__u8 code_size, code_name, code_file, code_lines, code_first_line, code_version;
	__u8 code_first_traceable, code_instructions;
	__u8 object_type, bytes_length, bytes_data;
	__u8 text_length, text_state, text_kind_bit, text_compact_bit, text_ascii_bit;
	__u8 text_ascii_data, text_wide_data;
	__u16 interpreter_gil, gil_size;
};

struct __attribute__((may_alias)) python_config {
	__u64 code_type;	     /* &PyCode_Type */
	__u64 runtime, runtime_size; /* _PyRuntime */
	struct python_layout layout;
};

/* A text's part is one of these plus the width of its characters; a line table's, plus a chunk. */
enum python_part {
	PYTHON_NAME = 0,
	PYTHON_FILE = 8,
	PYTHON_LINES = 16
};

#define PYTHON_MAX_CHUNKS 64
#define PYTHON_NOTE_INTERPRETER 0 /* notes[] holds the thread's PyInterpreterState, or 0 */
#define PYTHON_DIGEST_WORDS 8
#define PYTHON_THOROUGH_FRAMES 8
#define PYTHON_TAG_QUICK 2
#define PYTHON_SOURCE_ENDING ('.' | 'p' << 8 | 'y' << 16)

/* Where a thread keeps the values of pthread keys, from its thread pointer. */
#define GLIBC_FIRST_KEY_BLOCK 0x310
#define GLIBC_KEY_BLOCKS 0x510
#define GLIBC_KEYS_A_BLOCK 32
#define MUSL_KEY_VALUES 0x80
#define PYTHON_MAX_KEYS 128

struct __attribute__((may_alias)) python_cursor {
	__u64 key, keys, is_glibc; /* the search for the thread state */
	__u64 thread, frame;
	__u64 cframe, outer_cframe, outer_frame; /* 3.10 and 3.11: the evaluators on the C stack */
	struct walk_frame current;
	__u64 name, file, lines, first_traceable;      /* of current.code */
	__u64 digested_file, file_digest, file_ending; /* neighbouring frames often share a file */
	__u64 data, size, width;		       /* what python_locate() found */
	__u64 sending, chunk; /* whether blobs are due, and which chunk is next */
};

_Static_assert(sizeof(struct python_cursor) <= sizeof(((struct walk *)0)->cursor), "too large");

WALK_INLINE struct python_cursor *python_cursor(struct walk *walk)
{
	return (void *)walk->cursor;
}

WALK_INLINE const struct python_config *python_config(const struct walk *walk)
{
	return (const void *)walk->config.data;
}

/* A field of the object last read into scratch. The caller casts it down to its size. */
WALK_INLINE __u64 python_field(const struct walk *walk, __u8 offset)
{
	return walk->scratch[offset / 8] >> offset % 8 * 8;
}

/* Finds the contents of a str or bytes object. */
WALK_FUNCTION int python_locate(struct walk *walk, __u64 object, int is_text)
{
	if (!walk)
		return WALK_UNREADABLE;
	const struct python_layout *layout = &python_config(walk)->layout;
	struct python_cursor *cursor = python_cursor(walk);
	__u32 state;

	if (walk_read(walk, walk->scratch, is_text ? layout->text_ascii_data : layout->bytes_data,
		      object))
		return WALK_UNREADABLE;
	if (!is_text) {
		cursor->data = object + layout->bytes_data;
		cursor->size = python_field(walk, layout->bytes_length);
		return WALK_DONE;
	}
	state = python_field(walk, layout->text_state);
	cursor->width = state >> layout->text_kind_bit & 7;
	cursor->size = python_field(walk, layout->text_length) * cursor->width;
	cursor->data = object + layout->text_wide_data;
	if (!(state >> layout->text_compact_bit & 1))
		cursor->data = walk_word(walk, cursor->data);
	else if (state >> layout->text_ascii_bit & 1)
		cursor->data = object + layout->text_ascii_data;
	return WALK_DONE;
}

/* A hash of an object's length and last bytes, or 0 if it is unreadable. */
WALK_FUNCTION __u64 python_digest(struct walk *walk, __u64 object, int is_text)
{
	if (!walk || python_locate(walk, object, is_text) != WALK_DONE)
		return 0;
	struct python_cursor *cursor = python_cursor(walk);
	__u64 hash = cursor->size;
	__u8 size = hash < 8 * PYTHON_DIGEST_WORDS ? hash : 8 * PYTHON_DIGEST_WORDS;

	__builtin_memset(walk->scratch, 0, 8UL * PYTHON_DIGEST_WORDS);
	if (walk_read(walk, walk->scratch, size & 0x7f, cursor->data + cursor->size - size))
		return 0;
	for (int i = 0; i < PYTHON_DIGEST_WORDS; i++)
		hash = walk_mix(hash, walk->scratch[i]);
	return hash | 1;
}

/*
 * Before 3.12 gave code a version, only contents tell it from freed code in the same place. Reading
 * them is most of a walk's cost, so unless `thorough`, a source file and a first line will do.
 */
WALK_INLINE __u32 python_digest_code(struct walk *walk, int thorough)
{
	struct python_cursor *cursor = python_cursor(walk);
	__u64 name, lines;

	if (cursor->digested_file != cursor->file) {
		cursor->digested_file = cursor->file;
		cursor->file_digest = python_digest(walk, cursor->file, 1);
		cursor->file_ending = walk_u32(walk, cursor->data + cursor->size - 4) >> 8;
	}
	if (!cursor->file_digest)
		return 0;
	if (!thorough && cursor->file_ending == PYTHON_SOURCE_ENDING)
		return cursor->file_digest | PYTHON_TAG_QUICK;
	name = python_digest(walk, cursor->name, 1);
	lines = python_digest(walk, cursor->lines, 0);
	if (!name || !lines)
		return 0;
	return (walk_mix(walk_mix(name, lines << 1), cursor->file_digest) | 1) & ~PYTHON_TAG_QUICK;
}

/*
 * Reads a code object into the cursor. The tag's high half comes from the object itself, and its
 * low half from what that points to. A half is zero if its memory could not be read.
 */
WALK_INLINE int python_identify(struct walk *walk, __u64 code, int thorough)
{
	const struct python_layout *layout = &python_config(walk)->layout;
	struct python_cursor *cursor = python_cursor(walk);
	__u64 hash, version;

	cursor->current = (struct walk_frame){ .code = code };
	cursor->first_traceable = 0;
	if (walk_read(walk, walk->scratch, layout->code_size, code))
		return WALK_DONE;
	if (python_field(walk, layout->object_type) != python_config(walk)->code_type)
		return WALK_UNREADABLE;
	cursor->name = python_field(walk, layout->code_name);
	cursor->file = python_field(walk, layout->code_file);
	cursor->lines = python_field(walk, layout->code_lines);
	cursor->first_traceable = (__u32)python_field(walk, layout->code_first_traceable);
	cursor->current.flags = python_field(walk, layout->code_first_line);
	version = layout->code_version ? (__u32)python_field(walk, layout->code_version) : 0;
	hash = walk_mix(walk_mix(cursor->current.flags, cursor->name), cursor->file);
	cursor->current.tag = walk_mix(hash, cursor->lines) << 32;
	cursor->current.tag |= version ?: python_digest_code(walk, thorough);
	return WALK_DONE;
}

/* Sends as much of what was located as one blob holds. Returns 0 if it did. */
WALK_INLINE long python_send_located(struct walk *walk, __u32 part)
{
	struct python_cursor *cursor = python_cursor(walk);

	return walk_send(walk, &cursor->current, part, cursor->data,
			 cursor->size < WALK_MAX_BLOB ? cursor->size : WALK_MAX_BLOB);
}

WALK_INLINE long python_send_text(struct walk *walk, __u64 object, __u32 part)
{
	return python_locate(walk, object, 1) != WALK_DONE ||
	       python_send_located(walk, part + python_cursor(walk)->width);
}

/* Sends the current code's names and first chunk, or its next chunk. A short one is the last. */
WALK_INLINE int python_send(struct walk *walk)
{
	struct python_cursor *cursor = python_cursor(walk);
	__u64 chunk = cursor->chunk;

	cursor->chunk = 0;
	if (!chunk && (python_send_text(walk, cursor->name, PYTHON_NAME) ||
		       python_send_text(walk, cursor->file, PYTHON_FILE) ||
		       python_locate(walk, cursor->lines, 0) != WALK_DONE))
		return WALK_UNREADABLE;
	if (python_send_located(walk, PYTHON_LINES + chunk))
		return WALK_UNREADABLE;
	if (cursor->size < WALK_MAX_BLOB || chunk + 1 == PYTHON_MAX_CHUNKS) {
		walk_remember(walk, cursor->current.code, cursor->current.tag);
		return WALK_DONE;
	}
	cursor->data += WALK_MAX_BLOB;
	cursor->size -= WALK_MAX_BLOB;
	cursor->chunk = chunk + 1;
	return WALK_MORE;
}

WALK_INLINE void python_lay_trail(struct walk *walk, __u64 thread)
{
	const struct python_layout *layout = &python_config(walk)->layout;

	walk->trail = (struct walk_trail){
		.start = thread,
		.offsets = { layout->thread_frame ?: layout->thread_cframe, layout->cframe_frame },
		.hops = layout->thread_frame ? 1 : 2,
		.frame_size = layout->frame_size,
		.code = layout->frame_code,
		.position = layout->frame_instruction,
		.caller = layout->frame_previous,
	};
}

/*
 * Tries one pthread key. The thread state is the value that names this thread; the number of its
 * key is kept at an offset that changes between patch releases. From 3.15 it is a thread-local
 * variable instead, and those of the program and its first libraries lie below the thread pointer.
 */
WALK_INLINE int python_find_thread(struct walk *walk)
{
	const struct python_layout *layout = &python_config(walk)->layout;
	struct python_cursor *cursor = python_cursor(walk);
	__u64 self = walk->registers.thread_pointer, key = cursor->key++, slot = key * 8, thread;

	if (layout->minor >= 15) {
		cursor->keys = self;
		slot = -slot - 8;
	} else if (cursor->is_glibc) {
		if (key % GLIBC_KEYS_A_BLOCK == 0)
			cursor->keys = walk_word(walk, self + GLIBC_KEY_BLOCKS +
							       key / GLIBC_KEYS_A_BLOCK * 8);
		slot = key % GLIBC_KEYS_A_BLOCK * 16 + 8;
	}
	if (key >= PYTHON_MAX_KEYS)
		return WALK_DONE;
	thread = cursor->keys ? walk_word(walk, cursor->keys + slot) : 0;
	if (!thread || walk_word(walk, thread + layout->thread_id) != self)
		return WALK_MORE;
	cursor->thread = thread;
	python_lay_trail(walk, thread);
	walk->result.notes[PYTHON_NOTE_INTERPRETER] =
		walk_word(walk, thread + layout->thread_interpreter);
	if (layout->thread_cframe)
		cursor->outer_cframe = walk_word(walk, thread + layout->thread_cframe);
	cursor->frame =
		walk_word(walk, layout->thread_frame ? thread + layout->thread_frame
						     : cursor->outer_cframe + layout->cframe_frame);
	cursor->outer_frame = cursor->frame;
	return WALK_MORE;
}

/* On 3.10 each frame has a cframe on the C stack; on 3.11 each run of frames has. */
WALK_INLINE __u64 python_cframe(struct walk *walk, __u64 frame)
{
	const struct python_layout *layout = &python_config(walk)->layout;
	struct python_cursor *cursor = python_cursor(walk);

	if (layout->minor == 10 || (layout->minor == 11 && frame == cursor->outer_frame)) {
		cursor->cframe = cursor->outer_cframe;
		cursor->outer_cframe = walk_word(walk, cursor->cframe + layout->cframe_previous);
		if (layout->minor == 11)
			cursor->outer_frame =
				walk_word(walk, cursor->outer_cframe + layout->cframe_frame);
	}
	return cursor->cframe;
}

/* From 3.12 a run of frames ends in an entry frame, which lives on the C stack. */
WALK_INLINE void python_anchor_last(struct walk *walk, __u64 entry_frame)
{
	__u64 last = (walk->result.count - 1UL) & (WALK_MAX_FRAMES - 1);

	if (!walk->result.frames[last].anchor)
		walk->result.frames[last].anchor = entry_frame;
}

/* Pushes the cursor's frame unless a traceback would hide it, and moves on to its caller. */
WALK_INLINE int python_take_frame(struct walk *walk)
{
	const struct python_layout *layout = &python_config(walk)->layout;
	struct python_cursor *cursor = python_cursor(walk);
	__u64 frame = cursor->frame, code, position, anchor;
	__u8 owner;

	if (walk_read(walk, walk->scratch, layout->frame_size, frame))
		return WALK_UNREADABLE;
	cursor->frame = python_field(walk, layout->frame_previous);
	code = python_field(walk, layout->frame_code) & ~7ULL; /* 3.14 tags the pointer */
	position = python_field(walk, layout->frame_instruction);
	owner = python_field(walk, layout->frame_owner);
	if (layout->owner_entry && owner >= layout->owner_entry) {
		python_anchor_last(walk, frame);
		return WALK_MORE;
	}
	anchor = python_cframe(walk, frame);
	if (python_identify(walk, code, walk->result.count < PYTHON_THOROUGH_FRAMES) != WALK_DONE)
		return WALK_UNREADABLE;
	if (layout->code_instructions) {
		position -= code + layout->code_instructions;
		if (owner != layout->owner_generator &&
		    (__s64)position < (__s64)cursor->first_traceable * 2)
			return WALK_MORE;
	} else if (layout->minor == 10) {
		position *= 2;
	}
	cursor->current.position = position;
	cursor->current.anchor = anchor;
	cursor->sending =
		(__u32)cursor->current.tag && !walk_knows(walk, code, cursor->current.tag);
	return walk_push(walk, &cursor->current);
}

WALK_FUNCTION int python_begin(struct walk *walk)
{
	if (!walk)
		return WALK_UNREADABLE;
	struct python_cursor *cursor = python_cursor(walk);
	__u64 self = walk->registers.thread_pointer;

	cursor->is_glibc = walk_word(walk, self + GLIBC_KEY_BLOCKS) == self + GLIBC_FIRST_KEY_BLOCK;
	if (!cursor->is_glibc)
		cursor->keys = walk_word(walk, self + MUSL_KEY_VALUES);
	return WALK_MORE;
}

WALK_FUNCTION int python_step(struct walk *walk)
{
	if (!walk)
		return WALK_UNREADABLE;
	struct python_cursor *cursor = python_cursor(walk);

	if (!cursor->thread)
		return python_find_thread(walk);
	if (cursor->sending) {
		cursor->sending = python_send(walk) == WALK_MORE;
		return WALK_MORE;
	}
	return cursor->frame ? python_take_frame(walk) : WALK_DONE;
}
