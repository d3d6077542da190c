#include "analysis/flame.h"

#include <string.h>

#include "common/text.h"

/* Trees are walked by recursion, and a recording may claim a stack of any depth. */
#define MOST_FRAMES 8192

struct step {
	const char *name;
	const struct frame *frame;
	enum flame_kind kind;
};

/* The way from a root to one portion's leaf. */
struct path {
	const struct portion *portion;
	enum wait_class class; /* its cause's, kept near for speed */
	struct step steps[];
};

struct path_maker {
	const char *section, *idle_section;
	bool (*hidden)(const struct frame *frame);
	GHashTable *labels; /* by frame */
};

static const struct {
	const char *name, *title, *section;
	bool on_cpu, off_cpu;
} weights[WEIGHT_COUNT] = {
	[WEIGHT_OFF_CPU] = { "off-cpu", "off-CPU time", "waiting", .off_cpu = true },
	[WEIGHT_ON_CPU] = { "on-cpu", "on-CPU time", "on CPU", .on_cpu = true },
	[WEIGHT_WALL] = { "wall", "wall time", "running or waiting", .on_cpu = true,
			  .off_cpu = true },
};

const char *flame_weight_name(enum flame_weight weight)
{
	return weights[weight].name;
}

const char *flame_weight_title(enum flame_weight weight)
{
	return weights[weight].title;
}

const char *flame_cause_name(const struct cause *cause)
{
	if (cause->class == CLASS_ON_CPU || !*cause->resource)
		return text_interned("[%s]", class_name(cause->class));
	return text_interned("[%s: %s]", class_name(cause->class), cause->resource);
}

/* Lines tell the application's frames apart; other code is merged by function. */
static const char *frame_label(GHashTable *labels, const struct frame *frame)
{
	const char *label;

	if (frame->function && (frame->role != ROLE_APPLICATION || !frame->line))
		return frame->function;
	label = g_hash_table_lookup(labels, frame);
	if (label)
		return label;
	label = frame_name(frame);
	if (frame->role == ROLE_APPLICATION && frame->file && frame->line)
		label = text_interned("%s (%s:%s%u)", label, text_basename(frame->file),
				      frame->approximate ? "~" : "", frame->line);
	g_hash_table_insert(labels, (gpointer)frame, (gpointer)label);
	return label;
}

static struct path *path_new(const struct path_maker *maker, const struct portion *portion)
{
	const struct thread_info *thread = portion->thread->info;
	const struct cause *cause = portion->cause;
	const char *process = thread->process->name;
	u32 depth = MIN(cause->stack ? cause->stack->depth : 0, MOST_FRAMES);
	struct path *path = g_malloc(sizeof(*path) + (depth + 6) * sizeof(struct step));
	struct step *step = path->steps;

	path->portion = portion;
	path->class = cause->class;
	if (!cause->asynchronous)
		*step++ =
			(struct step){ portion->idle_reason ? maker->idle_section : maker->section,
				       NULL, FLAME_SECTION };
	if (thread->process->service)
		*step++ = (struct step){ thread->process->service, NULL, FLAME_PROCESS };
	*step++ = (struct step){ process, NULL, FLAME_PROCESS };
	if (thread->name && *thread->name && thread->name != process)
		*step++ = (struct step){ thread->name, NULL, FLAME_THREAD };
	if (depth && depth < cause->stack->depth) {
		const struct frame *cut = frame_marker("[stack cut]");

		*step++ = (struct step){ cut->function, cut, FLAME_FRAME };
	}
	while (depth--) {
		const struct frame *frame = cause->stack->frames[depth];

		if (!maker->hidden || !maker->hidden(frame))
			*step++ = (struct step){ frame_label(maker->labels, frame), frame,
						 FLAME_FRAME };
	}
	*step = (struct step){ flame_cause_name(cause), NULL, FLAME_CAUSE };
	return path;
}

static bool same_step(const struct step *a, const struct step *b)
{
	return a->name == b->name && a->kind == b->kind;
}

static int compare_paths(gconstpointer left, gconstpointer right)
{
	const struct path *first = *(struct path **)left, *second = *(struct path **)right;
	const struct step *a = first->steps, *b = second->steps;

	for (; same_step(a, b); a++, b++)
		if (a->kind == FLAME_CAUSE)
			return 0;
	if (a->kind == FLAME_SECTION)
		return first->portion->idle_reason ? 1 : -1;
	return a->name == b->name ? (int)a->kind - (int)b->kind : strcmp(a->name, b->name);
}

/* Sets the figures of the node that all these paths pass through. */
static void weigh(struct flame_node *node, struct path **paths, u32 count)
{
	u64 class_ns[CLASS_COUNT] = { 0 };

	node->idle = count > 0;
	for (u32 i = 0; i < count; i++) {
		const struct portion *portion = paths[i]->portion;
		enum wait_class class = paths[i]->class;

		node->total_ns += portion->total_ns;
		node->estimated_ns += portion->estimated_ns;
		node->idle &= portion->idle_reason != NULL;
		class_ns[class] += portion->total_ns;
		if (class_ns[class] > class_ns[node->class])
			node->class = class;
		if (node->heaviest && portion->total_ns <= node->heaviest->total_ns)
			continue;
		node->heaviest = portion;
		if (node->depth)
			node->frame = paths[i]->steps[node->depth - 1].frame;
	}
}

/* How many of the sorted paths take the same step as the first at `depth`. */
static u32 run_length(struct path **paths, u32 count, u32 depth)
{
	u32 length = 1;

	while (length < count) {
		u32 middle = (length + count) / 2;

		if (same_step(&paths[0]->steps[depth], &paths[middle]->steps[depth]))
			length = middle + 1;
		else
			count = middle;
	}
	return length;
}

static void grow(struct flame_node *node, struct path **paths, u32 count)
{
	u64 start_ns = node->start_ns;
	struct flame_node *child;

	weigh(node, paths, count);
	node->height = 1;
	if (node->kind == FLAME_CAUSE)
		return;
	for (u32 at = 0; at < count; at += run_length(paths + at, count - at, node->depth))
		node->child_count++;
	child = node->children = g_new(struct flame_node, node->child_count);
	for (u32 at = 0, length; at < count; at += length, child++) {
		const struct step *step = &paths[at]->steps[node->depth];

		*child = (struct flame_node){ .name = step->name,
					      .kind = step->kind,
					      .parent = node,
					      .depth = node->depth + 1,
					      .start_ns = start_ns };
		length = run_length(paths + at, count - at, node->depth);
		grow(child, paths + at, length);
		start_ns += child->total_ns;
		node->height = MAX(node->height, child->height + 1);
	}
}

static void plant(struct flame_node *root, const char *name, GPtrArray *paths)
{
	root->name = intern(name);
	g_ptr_array_sort(paths, compare_paths);
	grow(root, (struct path **)paths->pdata, paths->len);
}

struct flame *flame_new(const struct analysis *analysis, enum flame_weight weight,
			bool (*hidden)(const struct frame *frame))
{
	g_autoptr(GPtrArray) held = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) asynchronous = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) labels = g_hash_table_new(NULL, NULL);
	struct path_maker maker = { intern(weights[weight].section), intern("idle"), hidden,
				    labels };
	bool against_cpus = weight == WEIGHT_ON_CPU && analysis->profile->whole_machine;
	u64 width_ns = against_cpus ? analysis->window_ns * analysis->profile->cpus
				    : (u64)MAX(analysis->totals.wall_ns, 0);
	struct flame *flame = g_new0(struct flame, 1);

	for_each_pointer(struct portion, portion, analysis->portions) {
		bool on_cpu = portion->cause->class == CLASS_ON_CPU;

		if (portion->total_ns &&
		    (on_cpu ? weights[weight].on_cpu : weights[weight].off_cpu))
			g_ptr_array_add(portion->cause->asynchronous ? asynchronous : held,
					path_new(&maker, portion));
	}
	plant(&flame->root, against_cpus ? "all CPUs" : "wall time", held);
	plant(&flame->asynchronous, "asynchronous", asynchronous);
	flame->against_cpus = against_cpus;
	flame->weighed_ns = flame->root.total_ns;
	flame->root.total_ns = MAX(flame->weighed_ns, width_ns);
	return flame;
}

static void free_children(struct flame_node *node)
{
	for (u32 i = 0; i < node->child_count; i++)
		free_children(&node->children[i]);
	g_free(node->children);
}

void flame_free(struct flame *flame)
{
	if (!flame)
		return;
	free_children(&flame->root);
	free_children(&flame->asynchronous);
	g_free(flame);
}
