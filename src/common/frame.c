#include "common/frame.h"

#include <inttypes.h>
#include <string.h>

#include "common/text.h"

static GHashTable *all_frames, *all_stacks;

static guint frame_hash(gconstpointer key)
{
	const struct frame *frame = key;
	u64 hash = hash_mix(hash_mix(frame->line, (uintptr_t)frame->function), frame->offset);

	return hash_mix(hash_mix(hash, (uintptr_t)frame->file), (uintptr_t)frame->module);
}

static gboolean frame_equal(gconstpointer left, gconstpointer right)
{
	const struct frame *a = left, *b = right;

	return a->function == b->function && a->file == b->file && a->module == b->module &&
	       a->offset == b->offset && a->line == b->line && a->kind == b->kind &&
	       a->role == b->role && a->inlined == b->inlined && a->approximate == b->approximate;
}

const struct frame *frame_intern(const struct frame *frame)
{
	/* The live view makes markers while another thread analyses. */
	static GMutex lock;
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);
	struct frame key = *frame, *found;

	if (!all_frames)
		all_frames = g_hash_table_new(frame_hash, frame_equal);
	key.function = intern(frame->function);
	key.file = intern(frame->file);
	key.module = intern(frame->module);
	found = g_hash_table_lookup(all_frames, &key);
	if (!found) {
		found = g_memdup2(&key, sizeof(key));
		g_hash_table_add(all_frames, found);
	}
	return found;
}

const struct frame *frame_marker(const char *text)
{
	return frame_intern(
		&(struct frame){ .function = text, .kind = FRAME_NATIVE, .role = ROLE_MARKER });
}

const char *frame_kind_name(enum frame_kind kind)
{
	static const char *const names[FRAME_KINDS] = {
		[FRAME_KERNEL] = "kernel", [FRAME_NATIVE] = "native", [FRAME_PYTHON] = "python",
		[FRAME_PERL] = "perl",	   [FRAME_LUA] = "lua",	      [FRAME_GO] = "go",
	};

	return names[kind];
}

const char *frame_role_name(enum frame_role role)
{
	static const char *const names[FRAME_ROLES] = {
		[ROLE_APPLICATION] = "application",
		[ROLE_LIBRARY] = "library",
		[ROLE_RUNTIME] = "runtime",
		[ROLE_MARKER] = "marker",
	};

	return names[role];
}

const char *frame_name(const struct frame *frame)
{
	if (frame->function)
		return frame->function;
	if (!frame->module)
		return intern("[unknown]");
	return text_interned("%s+0x%" PRIx64, text_basename(frame->module), frame->offset);
}

static guint stack_hash(gconstpointer key)
{
	const struct stack *stack = key;
	u64 hash = stack->depth;

	for (u32 i = 0; i < stack->depth; i++)
		hash = hash_mix(hash, (uintptr_t)stack->frames[i]);
	return hash;
}

static gboolean stack_equal(gconstpointer left, gconstpointer right)
{
	const struct stack *a = left, *b = right;

	return a->depth == b->depth && !memcmp(a->frames, b->frames, a->depth * sizeof(gpointer));
}

const struct stack *stack_intern(const struct frame *const *frames, u32 depth)
{
	struct stack *stack = g_malloc(sizeof(*stack) + depth * sizeof(gpointer)), *found;

	if (!all_stacks)
		all_stacks = g_hash_table_new(stack_hash, stack_equal);
	stack->depth = depth;
	if (depth)
		memcpy(stack->frames, frames, depth * sizeof(gpointer));
	found = g_hash_table_lookup(all_stacks, stack);
	if (found) {
		g_free(stack);
		return found;
	}
	g_hash_table_add(all_stacks, stack);
	return stack;
}

void stack_append_to(const struct stack *stack, GPtrArray *frames)
{
	for (u32 i = 0; i < stack->depth; i++)
		g_ptr_array_add(frames, (gpointer)stack->frames[i]);
}
