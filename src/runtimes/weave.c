/* Puts a language's frames among the native ones. */
#include "common/text.h"
#include "runtimes/runtime.h"

/* Kept, since interning a frame hashes its strings, and this is done for most of a stack. */
static const struct frame *with_role(const struct frame *frame, enum frame_role role)
{
	static GHashTable *known[FRAME_ROLES];
	const struct frame *found;

	known[role] = known[role] ?: g_hash_table_new(NULL, NULL);
	found = g_hash_table_lookup(known[role], frame);
	if (!found) {
		struct frame changed = *frame;

		changed.role = role;
		found = frame_intern(&changed);
		g_hash_table_insert(known[role], (gpointer)frame, (gpointer)found);
	}
	return found;
}

void program_append_native(struct program *program, const struct named_frame *native,
			   GPtrArray *frames)
{
	bool own = native->module && native->module == program->module;

	for (u32 i = 0; i < native->frames->depth; i++) {
		const struct frame *frame = native->frames->frames[i];

		if (own && frame->role < ROLE_RUNTIME)
			frame = with_role(frame, ROLE_RUNTIME);
		g_ptr_array_add(frames, (gpointer)frame);
	}
}

void weave_native(struct program *program, const struct weaving *weaving, GPtrArray *frames)
{
	for (u32 i = 0; i < weaving->native_count; i++)
		program_append_native(program, &weaving->native[i], frames);
	if (weaving->native_end)
		g_ptr_array_add(frames, (gpointer)weaving->native_end);
}

const char *unreadable_marker(const struct language *language)
{
	return text_interned("[unreadable %s frame]", language->name);
}

static void append_unreadable(struct program *program, const struct language *language,
			      GPtrArray *frames)
{
	g_ptr_array_add(frames, (gpointer)frame_marker(unreadable_marker(language)));
	program->unreadable = language;
}

void weave_frame(struct program *program, const struct language *language,
		 const struct walk_frame *frame, GPtrArray *frames)
{
	const struct frame *decoded = program_decode(program, frame, language->decode);

	if (!decoded && language->recover)
		decoded = language->recover(program, frame);
	if (decoded)
		g_ptr_array_add(frames, (gpointer)decoded);
	else
		append_unreadable(program, language, frames);
}

void weave_end(struct program *program, const struct language *language,
	       const struct walk_result *walk, GPtrArray *frames)
{
	if (walk->status == WALK_UNREADABLE) {
		append_unreadable(program, language, frames);
	} else if (walk->status != WALK_DONE) {
		g_autofree char *text = g_strdup_printf("[%s stack cut]", language->name);

		g_ptr_array_add(frames, (gpointer)frame_marker(text));
		program_notice(program,
			       "Some %s stacks are too deep to read whole; they end in %s.",
			       language->name, text);
	}
}

/* Whether `anchor` lies in the locals of a caller of native frame `index`. */
static bool lies_beyond(const struct weaving *weaving, u32 index, u64 anchor)
{
	if (index + 1 < weaving->native_count)
		return anchor >= weaving->native[index + 1].sp;
	return weaving->native_end != NULL;
}

/* Appends the native frames from `*next` on that lie inside `anchor`; a cut counts as one more. */
static void append_inside(struct program *program, const struct weaving *weaving, u64 anchor,
			  u32 *next, GPtrArray *frames)
{
	while (*next < weaving->native_count && lies_beyond(weaving, *next, anchor))
		program_append_native(program, &weaving->native[(*next)++], frames);
	if (*next == weaving->native_count && weaving->native_end) {
		g_ptr_array_add(frames, (gpointer)weaving->native_end);
		++*next;
	}
}

/* Where the innermost frame of the runtime's own module begins. */
static u64 runtime_anchor(const struct program *program, const struct weaving *weaving)
{
	for (u32 i = 0; i < weaving->native_count; i++)
		if (weaving->native[i].module == program->module)
			return weaving->native[i].sp;
	return G_MAXUINT64;
}

void weave_by_anchor(struct program *program, const struct language *language,
		     const struct weaving *weaving, const struct walk_result *walk,
		     GPtrArray *frames)
{
	u32 count = walk ? MIN(walk->count, WALK_MAX_FRAMES) : 0, next = 0, done = 0;

	for (u32 i = 0; i < count; i++) {
		if (!walk->frames[i].anchor)
			continue;
		append_inside(program, weaving, walk->frames[i].anchor, &next, frames);
		while (done <= i)
			weave_frame(program, language, &walk->frames[done++], frames);
	}
	if (walk && !done)
		append_inside(program, weaving, runtime_anchor(program, weaving), &next, frames);
	while (done < count)
		weave_frame(program, language, &walk->frames[done++], frames);
	if (walk)
		weave_end(program, language, walk, frames);
	append_inside(program, weaving, G_MAXUINT64, &next, frames);
	while (next < weaving->native_count)
		program_append_native(program, &weaving->native[next++], frames);
}

enum frame_role role_by_path(const char *path, const char *const *library_globs)
{
	return text_matches_any(library_globs, path) ? ROLE_LIBRARY : ROLE_APPLICATION;
}

void weave_mark_libraries(GPtrArray *frames, u32 first, const char *const *library_globs)
{
	for (u32 i = first; i < frames->len; i++) {
		const struct frame *frame = frames->pdata[i];

		if (frame->kind == FRAME_NATIVE && frame->role == ROLE_APPLICATION)
			frames->pdata[i] = (gpointer)with_role(
				frame, role_by_path(frame->module, library_globs));
	}
}

struct walk_result *walk_copy(const struct walk_result *walk)
{
	static const struct walk_result none = { .status = WALK_DONE };

	walk = walk ?: &none;
	return g_memdup2(walk, offsetof(struct walk_result, frames) +
				       walk->count * sizeof(walk->frames[0]));
}
