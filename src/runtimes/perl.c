/* Perl 5: finds the interpreter, names what perl_walk.h saw and places it in the native stack. */
#include "common/memory.h"
#include "runtimes/perl_layouts.h"
#include "runtimes/perl_state.h"
#include "runtimes/runtime.h"

#include <string.h>

G_STATIC_ASSERT(sizeof(struct perl_config) <= G_SIZEOF_MEMBER(struct walk_config, data));

static const char *const library_globs[] = {
	"/usr/lib*/perl*",
	"/usr/share/perl*",
	"/usr/local/lib*/perl*",
	"/usr/local/share/perl*",
	"/etc/perl/*",
	"*/site_perl/*",
	"*/vendor_perl/*",
	"*/core_perl/*",
	"*lib/perl5/*", /* local::lib, Carton and most private installations */
	"*/lib/5.*/*",	/* perlbrew */
	"(eval *",	/* generated code, which has no file to open */
	NULL,
};

static const char *const kind_names[PERL_KINDS] = {
	[PERL_SUB] = "(block)", [PERL_PROGRAM] = "(top level)", [PERL_FILE] = "(top level)",
	[PERL_EVAL] = "(eval)", [PERL_SORT] = "(sort block)",	[PERL_DEFER] = "(defer block)",
};

/* Options that move the fields of every value. */
static const char *const unsupported_options[] = { "USE_LONG_DOUBLE", "USE_QUADMATH" };

static u64 address_of(struct program *program, const char *name)
{
	u64 address;

	return program_symbol(program, name, &address) ? address : 0;
}

/* Reads a constant of the runtime's, cutting it to `room` bytes. */
static bool read_constant(struct program *program, const char *name, void *to, size_t room)
{
	u64 address, size;

	return module_symbol(program->module, name, &address, &size) &&
	       memory_read(program->pid, address_of(program, name), to, MIN(size, room));
}

static const struct perl_layout *find_layout(u8 minor, const char *options)
{
	for (size_t i = 0; i < G_N_ELEMENTS(unsupported_options); i++)
		if (strstr(options, unsupported_options[i]))
			return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(perl_layouts); i++)
		if (perl_layouts[i].minor == minor)
			return &perl_layouts[i];
	return NULL;
}

/* A build without threads keeps the interpreter's fields in plain variables. */
static bool configure(struct program *program, const struct perl_layout *layout)
{
	struct perl_config *config = (void *)program->config.data;

	*config = (struct perl_config){
		.op = address_of(program, "PL_op"),
		.statement = address_of(program, "PL_curcop"),
		.stack = address_of(program, "PL_curstackinfo"),
		.saves = address_of(program, "PL_savestack"),
		.layout = *layout,
	};
	if (config->stack)
		return true;
	config->thread_key = address_of(program, "PL_thr_key");
	config->first_interpreter = address_of(program, "PL_curinterp");
	config->op = layout->interpreter_op;
	config->statement = layout->interpreter_statement;
	config->stack = layout->interpreter_stack;
	config->saves = layout->interpreter_saves;
	return config->thread_key;
}

static enum probe_result perl_probe(struct program *program)
{
	const struct perl_layout *layout;
	const struct placed_module *placed;
	char options[1024] = "";
	u64 address;
	u8 minor;

	placed = program_symbol(program, "Perl_runops_standard", &address);
	if (!placed)
		return PROBE_ABSENT;
	program->module = placed->module;
	/* The loader may not have mapped the constants yet. */
	if (!read_constant(program, "PL_version", &minor, sizeof(minor)) ||
	    !read_constant(program, "PL_bincompat_options", options, sizeof(options) - 1))
		return PROBE_LATER;
	layout = find_layout(minor, options);
	if (layout && configure(program, layout))
		return PROBE_READY;
	program_notice(program,
		       "%s is a build of Perl 5.%u that offcpu cannot read; its stacks show only "
		       "native frames.",
		       module_path(program->module), minor);
	return PROBE_UNSUPPORTED;
}

/* A name as UTF-8, or NULL. Perl keeps those that it can in Latin-1. */
static char *decode_name(struct program *program, const struct walk_frame *frame, u32 part)
{
	GBytes *blob = program_blob(program, frame, part);
	size_t size = 0;
	const char *bytes = blob ? g_bytes_get_data(blob, &size) : NULL;
	GString *name;

	if (size < 2)
		return NULL;
	if (bytes[size - 1] & PERL_NAME_UTF8)
		return g_strndup(bytes, size - 2);
	name = g_string_new(NULL);
	for (size_t i = 0; i < size - 2; i++)
		g_string_append_unichar(name, (u8)bytes[i]);
	return g_string_free(name, FALSE);
}

static const struct frame *perl_decode(struct program *program, const struct walk_frame *walked)
{
	g_autofree char *name = decode_name(program, walked, PERL_PART_NAME);
	g_autofree char *package = decode_name(program, walked, PERL_PART_PACKAGE);
	g_autofree char *qualified = name && package ? g_strjoin("::", package, name, NULL) : NULL;
	GBytes *line = program_blob(program, walked, PERL_PART_LINE);
	struct frame frame = {
		.function = qualified ?: name ?: kind_names[walked->flags & PERL_KIND_MASK],
		.file = program_blob_text(program, walked, PERL_PART_FILE),
		.kind = FRAME_PERL,
		.approximate = walked->flags & PERL_IN_PASSING || program_blob(program, walked, PERL_PART_DOUBT),
	};

	if (!frame.file || !line || g_bytes_get_size(line) != sizeof(frame.line))
		return NULL;
	memcpy(&frame.line, g_bytes_get_data(line, NULL), sizeof(frame.line));
	frame.role = role_by_path(frame.file, library_globs);
	return frame_intern(&frame);
}

static const struct language perl = { "Perl", perl_decode };

/* The function of one of the interpreter's native frames: "" if unknown, NULL if not its own. */
static const char *own_function(const struct program *program, const struct weaving *weaving,
				u32 index)
{
	const struct stack *frames;

	if (index >= weaving->native_count || weaving->native[index].module != program->module)
		return NULL;
	frames = weaving->native[index].frames;
	return frames->frames[frames->depth - 1]->function ?: "";
}

/* The first frame of the interpreter's from `index` on whose name starts so, or native_count. */
static u32 find_function(const struct program *program, const struct weaving *weaving, u32 index,
			 const char *prefix)
{
	for (; index < weaving->native_count; index++)
		if (g_str_has_prefix(own_function(program, weaving, index) ?: "", prefix))
			break;
	return MIN(index, weaving->native_count);
}

static u32 find_loop(const struct program *program, const struct weaving *weaving, u32 index)
{
	return find_function(program, weaving, index, "Perl_runops_");
}

/*
 * The loop that runs the callers of the frames in loop `index`. An eval in a callback starts a
 * loop of its own, through the static docatch() and at most one op, to run the same frames.
 */
static u32 find_outer_loop(const struct program *program, const struct weaving *weaving, u32 index)
{
	for (;;) {
		u32 outer = find_loop(program, weaving, index + 1);
		const char *caller = own_function(program, weaving, index + 1);

		if (outer == weaving->native_count || outer > index + 3 || !caller ||
		    (*caller && !strstr(caller, "docatch")))
			return outer;
		index = outer;
	}
}

/* Pairs each run of frames with one of the interpreter's loops on the native stack. */
static void place_frames(const struct program *program, const struct weaving *weaving,
			 struct walk_result *walk)
{
	u32 loop = find_loop(program, weaving, 0), end = weaving->native_count;

	if (loop < end && !walk->count)
		walk->status = WALK_UNREADABLE;
	/* Outside its loops, what the interpreter holds is left over, or another thread's. */
	if (loop == end && !weaving->native_end) {
		walk->count = 0;
		walk->status = WALK_DONE;
	}
	for (u32 i = 0; i < walk->count; i++) {
		struct walk_frame *frame = &walk->frames[i];

		if (!(frame->flags & PERL_FROM_C) && i + 1 < walk->count)
			continue;
		if (loop < end) {
			frame->anchor = weaving->native[loop].sp;
			loop = find_outer_loop(program, weaving, loop);
		} else if (weaving->native_end) {
			frame->anchor = G_MAXUINT64;
		} else if (frame->flags == (PERL_PROGRAM | PERL_FROM_C) &&
			   find_function(program, weaving, 0, "perl_run") == end) {
			walk->count = i; /* a host calls subs after the program has ended */
		}
	}
}

static struct runtime_hint perl_weave(struct program *program, const struct weaving *weaving,
				      GPtrArray *frames)
{
	g_autofree struct walk_result *walk = walk_copy(weaving->capture->walk);
	u32 first = frames->len;

	if (program->state == PROBE_READY)
		place_frames(program, weaving, walk);
	weave_by_anchor(program, &perl, weaving, walk, frames);
	weave_mark_libraries(frames, first, library_globs);
	return (struct runtime_hint){ 0 };
}

const struct runtime perl_runtime = { .probe = perl_probe, .weave = perl_weave };
