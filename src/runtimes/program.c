/* Finds the runtime of a program, and hands each of its stacks to that runtime. */
#include "runtimes/blobs.h"
#include "runtimes/runtime.h"

#define NOTABLE_WAIT_NS (5 * NS_PER_MS)
#define NOTABLE_SUM_NS (50 * NS_PER_MS)

#define RUNTIME_ROW(name) [RUNTIME_##name] = { #name, &name##_runtime },
static const struct {
	const char *name;
	const struct runtime *runtime;
} runtimes[RUNTIME_COUNT] = { [RUNTIME_NONE] = { NULL, NULL }, FOR_EACH_RUNTIME(RUNTIME_ROW) };

static u32 next_serial(void)
{
	static u32 last;

	last = last % G_MAXUINT32 + 1;
	return last;
}

struct program *program_new(const struct program_sink *sink, struct space *space, pid_t pid)
{
	struct program *program = g_new0(struct program, 1);

	program->pid = pid;
	program->space = space;
	program->sink = sink;
	program->config.serial = next_serial();
	program->blobs = blobs_new(NULL);
	return program;
}

struct program *program_fork(const struct program *parent, struct space *space, pid_t pid)
{
	struct program *program = g_memdup2(parent, sizeof(*parent));

	program->pid = pid;
	program->space = space;
	program->blobs = blobs_new(parent->blobs);
	program->inherited = true;
	program->running_ns = program->unreadable_ns = 0;
	return program;
}

static void forget_runtime(struct program *program)
{
	program->runtime = NULL;
	program->module = NULL;
	program->state = PROBE_ABSENT;
	program->config = (struct walk_config){ .serial = program->config.serial };
}

void program_free(struct program *program)
{
	if (!program)
		return;
	blobs_free(program->blobs);
	g_free(program);
}

void program_publish(struct program *program)
{
	program->inherited = false;
	program->sink->configure(program->sink->context, program->pid, &program->config);
}

void program_notice(struct program *program, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	program->sink->notice(program->sink->context, text);
}

/* Under a new serial, the kernel's walkers send each blob again. */
static void start_afresh(struct program *program)
{
	blobs_free(program->blobs);
	program->blobs = blobs_new(NULL);
	program->config.serial = next_serial();
	program_publish(program);
}

static bool try_runtime(struct program *program, enum runtime_id id)
{
	program->runtime = runtimes[id].runtime;
	program->config.runtime = id;
	program->state = program->runtime->probe(program);
	if (program->state == PROBE_ABSENT)
		forget_runtime(program);
	else if (program->state == PROBE_READY)
		program_publish(program);
	return program->state != PROBE_ABSENT;
}

static bool modules_changed(struct program *program)
{
	const GArray *modules = space_modules(program->space);
	u64 digest = 0, before = program->modules_seen;

	for_each_item(struct placed_module, placed, modules)
		digest = (digest + placed->bias + (uintptr_t)placed->module) * 0x100000001b3;
	program->modules_seen = digest;
	return digest != before;
}

static bool runtime_unloaded(struct program *program)
{
	const GArray *modules = space_modules(program->space);

	for_each_item(struct placed_module, placed, modules)
		if (placed->module == program->module)
			return false;
	return program->module != NULL;
}

void program_probe(struct program *program)
{
	bool changed = modules_changed(program);

	if (changed && runtime_unloaded(program)) {
		forget_runtime(program);
		start_afresh(program);
	}
	if (program->state == PROBE_READY && blobs_full(program->blobs))
		start_afresh(program);
	if (program->state == PROBE_LATER)
		changed |= !try_runtime(program, program->config.runtime);
	if (program->state != PROBE_ABSENT || !changed)
		return;
	for (enum runtime_id id = RUNTIME_NONE + 1; id < RUNTIME_COUNT; id++)
		if (try_runtime(program, id))
			return;
}

const char *program_runtime(const struct program *program)
{
	return runtimes[program->config.runtime].name;
}

const struct placed_module *program_symbol(struct program *program, const char *name, u64 *address)
{
	const GArray *modules = space_modules(program->space);
	u64 size;

	for_each_item(struct placed_module, placed, modules) {
		if (module_symbol(placed->module, name, address, &size)) {
			*address += placed->bias;
			return placed;
		}
	}
	return NULL;
}

void program_learn(struct program *program, u32 serial, const struct walk_blob *blob)
{
	if (serial == program->config.serial)
		blobs_add(program->blobs, blob);
}

GBytes *program_blob(struct program *program, const struct walk_frame *frame, u32 part)
{
	return blobs_find(program->blobs, frame, part);
}

const char *program_blob_text(struct program *program, const struct walk_frame *frame, u32 part)
{
	GBytes *blob = program_blob(program, frame, part);
	g_autofree char *text = NULL;

	if (!blob)
		return NULL;
	text = g_strndup(g_bytes_get_data(blob, NULL) ?: "", g_bytes_get_size(blob));
	return intern(text);
}

const struct frame *program_decode(struct program *program, const struct walk_frame *frame,
				   frame_decoder *decode)
{
	const struct frame *decoded = blobs_frame(program->blobs, frame);

	if (!decoded && (decoded = decode(program, frame)))
		blobs_set_frame(program->blobs, frame, decoded);
	return decoded;
}

/* Unwinds and names the native frames. The caller frees weaving->native. */
static void unwind(struct program *program, struct weaving *weaving)
{
	g_autoptr(GArray) found = g_array_sized_new(FALSE, FALSE, sizeof(struct native_frame), 64);
	struct rule_context context = { program, weaving->capture };
	struct unwind_rule rule = { program->runtime ? program->runtime->unwind : NULL, &context };
	struct named_frame *named;

	weaving->native_end = space_unwind(program->space, &weaving->capture->stack,
					   rule.step ? &rule : NULL, found);
	weaving->native_count = found->len;
	weaving->native = named = g_new(struct named_frame, found->len);
	for_each_item(struct native_frame, frame, found)
		*named++ = (struct named_frame){
			.address = frame->address,
			.sp = frame->sp,
			.module = space_module_at(program->space, frame->address),
			.frames = space_frames(program->space, frame->address),
		};
}

/*
 * A thread that is running can be caught between two frames, or before its runtime has been found.
 * The marker says so, and a notice is worth reading only once that adds up to something.
 */
static void weigh_unreadable(struct program *program, const struct thread_capture *capture)
{
	const struct language *language = g_steal_pointer(&program->unreadable);
	bool matters = capture->blocked_ns >= NOTABLE_WAIT_NS;

	program->running_ns += capture->running_ns;
	if (!language)
		return;
	program->unreadable_ns += capture->running_ns + capture->blocked_ns;
	if (matters || program->unreadable_ns >= MAX(NOTABLE_SUM_NS, program->running_ns / 100))
		program_notice(program, "Some %s frames could not be read; their time is under %s.",
			       language->name, unreadable_marker(language));
}

struct runtime_hint program_stack(struct program *program, const struct thread_capture *capture,
				  GPtrArray *frames)
{
	struct thread_capture checked = *capture;
	struct weaving weaving = { .capture = &checked };
	struct runtime_hint hint = { 0 };
	const struct walk_result *walk = capture->walk;

	if (walk && (walk->serial != program->config.serial || walk->status == WALK_NONE))
		checked.walk = NULL;
	/* A child forked just before its parent's config was published has missed it. */
	if (!checked.walk && program->inherited && program->state == PROBE_READY)
		program_publish(program);
	unwind(program, &weaving);
	if (program->runtime)
		hint = program->runtime->weave(program, &weaving, frames);
	else
		weave_native(program, &weaving, frames);
	g_free((gpointer)weaving.native);
	weigh_unreadable(program, capture);
	return hint;
}
