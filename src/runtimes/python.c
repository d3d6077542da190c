/* Names the frames that python_walk.h finds, and places them among the native ones. */
#include "runtimes/python.h"

#include "runtimes/python_lines.h"

#include <string.h>

#define EVALUATOR "_PyEval_EvalFrameDefault"

static const char *const library_globs[] = {
	"*/site-packages/*",
	"*/dist-packages/*",
	"*/lib/python3.*/*",
	"*/lib64/python3.*/*",
	"*/lib/python3*.zip/*",
	"<frozen *>",
	/* The scripts through which servers start. */
	"*/bin/celery",
	"*/bin/daphne",
	"*/bin/flask",
	"*/bin/gunicorn",
	"*/bin/hypercorn",
	"*/bin/uvicorn",
	"*/bin/waitress-serve",
	NULL,
};

static const struct python_config *config_of(const struct program *program)
{
	return (const void *)program->config.data;
}

static void append_character(GString *text, gunichar character)
{
	/* This is how Python holds the bytes of a path that are not UTF-8. */
	if (character >= 0xdc80 && character <= 0xdcff)
		g_string_append_c(text, (char)character);
	else
		g_string_append_unichar(text, g_unichar_validate(character) ? character : 0xfffd);
}

/* A str as UTF-8, or NULL if it has not been sent. */
static char *text_of(struct program *program, const struct walk_frame *frame, enum python_part part)
{
	for (u32 width = 1; width <= sizeof(gunichar); width *= 2) {
		GBytes *blob = program_blob(program, frame, part + width);
		const u8 *data;
		GString *text;
		size_t size;

		if (!blob)
			continue;
		data = g_bytes_get_data(blob, &size);
		text = g_string_sized_new(size);
		for (size_t at = 0; at + width <= size; at += width) {
			gunichar character = 0;

			memcpy(&character, data + at, width);
			append_character(text, character);
		}
		return g_string_free(text, FALSE);
	}
	return NULL;
}

/* The line table, or NULL if a chunk is missing. */
static GByteArray *table_of(struct program *program, const struct walk_frame *frame)
{
	g_autoptr(GByteArray) table = g_byte_array_new();

	for (u32 i = 0; i < PYTHON_MAX_CHUNKS && table->len == i * WALK_MAX_BLOB; i++) {
		GBytes *chunk = program_blob(program, frame, PYTHON_LINES + i);

		if (!chunk)
			return NULL;
		g_byte_array_append(table, g_bytes_get_data(chunk, NULL), g_bytes_get_size(chunk));
	}
	return g_steal_pointer(&table);
}

static const struct frame *decode(struct program *program, const struct walk_frame *frame)
{
	g_autofree char *function = text_of(program, frame, PYTHON_NAME);
	g_autofree char *file = text_of(program, frame, PYTHON_FILE);
	g_autoptr(GByteArray) table = table_of(program, frame);
	u32 minor = config_of(program)->layout.minor, line;

	if (!function || !file || !table)
		return NULL;
	line = python_line(minor, table, frame->flags, (s32)frame->position);
	/* The oldest format cannot show that it was cut short: it gives its last line instead. */
	if (table->len == PYTHON_MAX_CHUNKS * WALK_MAX_BLOB &&
	    line == python_line(minor, table, frame->flags, G_MAXINT32))
		line = 0;
	return frame_intern(&(struct frame){ .function = function,
					     .file = file,
					     .line = line,
					     .kind = FRAME_PYTHON,
					     .role = role_by_path(file, library_globs) });
}

/* The kernel cannot read a page that is not resident, but we can, if the code is still there. */
static const struct frame *read_again(struct program *program, const struct walk_frame *frame)
{
	struct walk_frame whole = *frame;
	struct walk *walk = walk_prepare(program);
	bool thorough = !(frame->tag & PYTHON_TAG_QUICK);
	u64 tag;

	if (!frame->tag || python_identify(walk, frame->code, thorough) != WALK_DONE)
		return NULL;
	tag = python_cursor(walk)->current.tag;
	if (!(u32)tag || ((u32)frame->tag ? tag != frame->tag : tag >> 32 != frame->tag >> 32))
		return NULL;
	whole.tag = tag;
	while (python_send(walk) == WALK_MORE)
		;
	return program_decode(program, &whole, decode);
}

static const struct language python = { "Python", decode, read_again };

/* The function that holds a native frame, or NULL. */
static const char *function_of(const struct named_frame *native)
{
	const struct stack *names = native->frames;

	return names->depth ? names->frames[names->depth - 1]->function : NULL;
}

static bool is_evaluator(const struct named_frame *native)
{
	return g_str_has_prefix(function_of(native) ?: "", EVALUATOR);
}

static u64 frame_size(const struct weaving *weaving, u32 index)
{
	const struct named_frame *native = &weaving->native[index];

	return index + 1 < weaving->native_count ? native[1].sp - native->sp : 0;
}

/* How many native frames are named as the evaluator's, and the size of one. */
static u32 count_evaluators(const struct weaving *weaving, u64 *size)
{
	u32 count = 0;

	for (u32 i = 0; i < weaving->native_count; i++) {
		if (is_evaluator(&weaving->native[i])) {
			*size = frame_size(weaving, i) ?: *size;
			count++;
		}
	}
	return count;
}

/*
 * Before 3.10 nothing points into the C stack, but each frame has an evaluator of its own. In a
 * stripped file the evaluator's cold part has no name, and is known by the size of its frame.
 */
static void anchor_by_order(const struct program *program, const struct weaving *weaving,
			    struct walk_result *walk)
{
	u64 size = 0;
	u32 named = count_evaluators(weaving, &size), next = 0;
	bool some_nameless = named < walk->count && !weaving->native_end;

	for (u32 i = 0; i < weaving->native_count && next < walk->count; i++) {
		const struct named_frame *native = &weaving->native[i];

		if (is_evaluator(native) ||
		    (some_nameless && native->module == program->module && !function_of(native) &&
		     frame_size(weaving, i) == size))
			walk->frames[next++].anchor = native->sp;
	}
	if (weaving->native_end && next < walk->count)
		walk->frames[next].anchor = G_MAXUINT64;
}

/* The GIL's are the only futexes inside the runtime's state. An interpreter may have its own. */
static bool waits_for_gil(const struct program *program, const struct thread_capture *capture)
{
	const struct python_config *config = config_of(program);
	u64 interpreter = capture->walk ? capture->walk->notes[PYTHON_NOTE_INTERPRETER] : 0;

	return capture->futex - config->runtime < config->runtime_size ||
	       (interpreter && capture->futex - interpreter - config->layout.interpreter_gil <
				       config->layout.gil_size);
}

static void weave_walk(struct program *program, const struct weaving *weaving, GPtrArray *frames)
{
	g_autofree struct walk_result *walk = walk_copy(weaving->capture->walk);
	u64 size = 0;

	if (config_of(program)->layout.minor < 10)
		anchor_by_order(program, weaving, walk);
	/* A thread without a state is not Python's, unless it is running Python. */
	if (!walk->notes[PYTHON_NOTE_INTERPRETER] && count_evaluators(weaving, &size))
		walk->status = WALK_UNREADABLE;
	weave_by_anchor(program, &python, weaving, walk, frames);
}

static struct runtime_hint weave(struct program *program, const struct weaving *weaving,
				 GPtrArray *frames)
{
	if (program->state == PROBE_READY)
		weave_walk(program, weaving, frames);
	else
		weave_native(program, weaving, frames);
	return (struct runtime_hint){
		.lock = waits_for_gil(program, weaving->capture) ? "the GIL" : NULL,
	};
}

const struct runtime python_runtime = { .probe = python_probe, .weave = weave };
