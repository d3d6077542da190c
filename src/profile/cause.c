#include "profile/cause.h"

#include <string.h>

const char *class_name(enum wait_class class)
{
	static const char *const names[CLASS_COUNT] = {
		"network", "child", "pipe",   "file",	 "runqueue", "throttled",
		"lock",	   "sleep", "memory", "stopped", "other",    "on_cpu",
	};

	return names[class];
}

const char *waker_kind_name(enum waker_kind kind)
{
	static const char *const names[WAKER_KINDS] = { "unknown", "task", "timer", "device" };

	return names[kind];
}

#define GREATEST_WORTH 10

/* How much a frame tells a person. */
static int worth(const struct frame *frame)
{
	int detail = frame->line ? 2 : frame->function ? 1 : 0;

	if (frame->role == ROLE_MARKER)
		return 0;
	if (frame->kind == FRAME_KERNEL)
		return frame->function && strstr(frame->function, "schedule") ? 1 : 2;
	if (frame->role == ROLE_APPLICATION)
		return 8 + detail;
	if (frame->role == ROLE_LIBRARY && detail)
		return 5 + detail;
	return 3 + !!detail;
}

const struct frame *stack_site(const struct stack *stack)
{
	const struct frame *site = NULL;
	int best = -1;

	for (u32 i = 0; i < stack->depth && best < GREATEST_WORTH; i++) {
		int its = worth(stack->frames[i]);

		if (its > best) {
			best = its;
			site = stack->frames[i];
		}
	}
	return site;
}

/* The fields that make a cause what it is, without padding. */
struct key {
	const void *words[9];
};

static struct key key_of(const struct cause *cause)
{
	size_t small = cause->class | cause->idleness << 8 | cause->waker_kind << 16 |
		       cause->in_turn << 24 | cause->asynchronous << 25;

	return (struct key){ { GSIZE_TO_POINTER(small), cause->reason, cause->call, cause->action,
			       cause->resource, cause->group, cause->waker, cause->stack,
			       cause->meanwhile } };
}

static guint cause_hash(const void *cause)
{
	struct key key = key_of(cause);
	u64 hash = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(key.words); i++)
		hash = hash_mix(hash, GPOINTER_TO_SIZE(key.words[i]));
	return hash;
}

static gboolean cause_equal(const void *a, const void *b)
{
	struct key left = key_of(a), right = key_of(b);

	return !memcmp(&left, &right, sizeof(left));
}

const struct cause *cause_intern(const struct cause *cause)
{
	static GHashTable *all;
	struct cause *kept;

	all = all ?: g_hash_table_new(cause_hash, cause_equal);
	kept = g_hash_table_lookup(all, cause);
	if (!kept) {
		kept = g_memdup2(cause, sizeof(*cause));
		kept->site = stack_site(cause->stack);
		kept->serial = g_hash_table_size(all);
		g_hash_table_add(all, kept);
	}
	return kept;
}

const struct cause *cause_unknown(enum wait_class class, const char *marker)
{
	static const char *const actions[STATE_COUNT] = { "computing on", "waiting for",
							  "waiting for" };
	static const char *const resources[STATE_COUNT] = { "the CPU", "a CPU",
							    "something unknown" };
	const char *resource = intern(resources[class_state(class)]);
	const struct frame *frame = frame_marker(marker);

	return cause_intern(&(struct cause){
		.class = class,
		.action = intern(actions[class_state(class)]),
		.resource = resource,
		.group = resource,
		.stack = stack_intern(&frame, 1),
	});
}

enum wait_class state_class(enum state state)
{
	static const enum wait_class classes[STATE_COUNT] = { CLASS_ON_CPU, CLASS_RUNQUEUE,
							      CLASS_OTHER };

	return classes[state];
}
