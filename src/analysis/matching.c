#include "analysis/matching.h"

#include <math.h>
#include <stdlib.h>

#include "common/text.h"

enum likeness {
	ANY,
	ALIKE, /* but for numbers and generated names */
	EQUAL,
};

/*
 * Each pass pairs what the earlier ones left, among findings of one class and file name. Line
 * numbers only put a function's findings in order, since any edit above them moves them.
 */
static const struct pass {
	enum likeness function, resource;
	bool source; /* the text of the line */
} passes[] = {
	{ EQUAL, EQUAL, true },	 /* nothing but the line's number changed */
	{ ALIKE, ALIKE, true },	 /* a new port or pid */
	{ EQUAL, EQUAL, false }, /* the line was edited, or its text is unknown */
	{ ALIKE, ALIKE, false }, { ANY, ALIKE, true }, /* the function was renamed */
	{ ALIKE, ANY, true },			       /* another host, or a temporary file */
};

/* The unpaired waits of each run that a pass cannot tell apart. */
struct group {
	GArray *sides[2];
};

/* Each word with a digit in it becomes "#". */
static void append_alike(GString *key, const char *text)
{
	while (*text) {
		size_t length = 0;
		bool digit = false;

		for (; g_ascii_isalnum(text[length]); length++)
			digit |= g_ascii_isdigit(text[length]);
		g_string_append_len(key, digit ? "#" : text, digit ? 1 : MAX(length, 1));
		text += MAX(length, 1);
	}
}

static void append_part(GString *key, const char *text, enum likeness likeness)
{
	g_string_append_c(key, '\n');
	if (text && likeness == EQUAL)
		g_string_append(key, text);
	else if (text && likeness == ALIKE)
		append_alike(key, text);
}

/* Waiting for a CPU belongs to a process. Its site and holder are only the heaviest of many. */
static const struct frame *site_of(const struct finding *finding)
{
	return class_state(finding->cause->class) == STATE_RUNQUEUE ? NULL : finding->cause->site;
}

/* NULL if the pass has too little to go on. */
static char *key_of(const struct pass *pass, const struct profile *profile,
		    const struct finding *finding)
{
	const struct cause *cause = finding->cause;
	const struct frame *site = site_of(finding);
	const char *source = site && pass->source ? profile_source_line(profile, site) : NULL;
	GString *key;

	if (!source && (pass->function == ANY || pass->resource == ANY))
		return NULL;
	key = g_string_new(class_name(cause->class));
	append_part(key, cause->asynchronous ? "asynchronous" : NULL, EQUAL);
	if (class_state(cause->class) == STATE_RUNQUEUE)
		append_part(key, finding->worst_thread->info->process->name, pass->resource);
	else
		append_part(key, cause->group, pass->resource);
	if (site) {
		append_part(key, text_basename(site->file ?: site->module ?: ""),
			    site->file ? EQUAL : ALIKE);
		append_part(key, site->function, pass->function);
		append_part(key, source, EQUAL);
	}
	return g_string_free(key, FALSE);
}

static u64 position(const struct side *side)
{
	const struct frame *site = site_of(side->finding);

	return site ? site->line ?: site->offset : 0;
}

static int compare_positions(gconstpointer left, gconstpointer right)
{
	return (position(left) > position(right)) - (position(left) < position(right));
}

static void side_absorb(struct side *side, const struct side *other)
{
	if (other->finding->total_ns > side->finding->total_ns)
		side->finding = other->finding;
	side->total_ns += other->total_ns;
	side->count += other->count;
}

/* Puts sides in the order of their lines, and makes one of those that share a site. */
static void sides_tidy(GArray *sides)
{
	struct side *all = (struct side *)(void *)sides->data;
	guint kept = 0;

	g_array_sort(sides, compare_positions);
	for (guint i = 0; i < sides->len; i++)
		if (kept && site_of(all[kept - 1].finding) == site_of(all[i].finding))
			side_absorb(&all[kept - 1], &all[i]);
		else
			all[kept++] = all[i];
	g_array_set_size(sides, kept);
}

/* How unlike in length two sides' waits are. */
static double distance(const struct side *a, const struct side *b)
{
	return fabs(log((a->total_ns + 1.0) / (a->count + 1)) -
		    log((b->total_ns + 1.0) / (b->count + 1)));
}

/* Keeps the order of lines. Where one run has more, it skips those whose waits fit worst. */
static void group_pair(struct group *group, GArray *changes)
{
	bool fewer_after = group->sides[1]->len < group->sides[0]->len;
	GArray *few = group->sides[fewer_after], *many = group->sides[!fewer_after];
	struct side *candidates = (struct side *)(void *)many->data;
	guint next = 0;

	for (guint i = 0; i < few->len; i++) {
		struct side *side = &g_array_index(few, struct side, i);
		struct change change = {};
		guint best = next;

		for (guint j = next; j + few->len - i <= many->len; j++)
			if (distance(side, &candidates[j]) < distance(side, &candidates[best]))
				best = j;
		change.before = fewer_after ? candidates[best] : *side;
		change.after = fewer_after ? *side : candidates[best];
		g_array_append_val(changes, change);
		side->finding = candidates[best].finding = NULL;
		next = best + 1;
	}
}

static void group_free(gpointer group)
{
	g_array_unref(((struct group *)group)->sides[0]);
	g_array_unref(((struct group *)group)->sides[1]);
	g_free(group);
}

static GArray *sides_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct side));
}

static void pass_run(const struct pass *pass, const struct analysis *const *runs, GArray **unpaired,
		     GArray *changes)
{
	g_autoptr(GHashTable) group_of =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(group_free);

	for (int run = 0; run < 2; run++) {
		g_autoptr(GArray) sides = unpaired[run];

		unpaired[run] = sides_new();
		for_each_item(struct side, side, sides) {
			char *key = key_of(pass, runs[run]->profile, side->finding);
			struct group *group = key ? g_hash_table_lookup(group_of, key) : NULL;

			if (!group) {
				group = g_new(struct group, 1);
				*group = (struct group){ { sides_new(), sides_new() } };
				g_ptr_array_add(groups, group);
			}
			if (key)
				g_hash_table_insert(group_of, key, group);
			g_array_append_vals(group->sides[run], side, 1);
		}
	}
	for_each_pointer(struct group, group, groups) {
		/* A wait that is spread over many ports is one, even if only one run has it. */
		if ((group->sides[0]->len && group->sides[1]->len) ||
		    (pass->resource == ALIKE && !pass->source)) {
			sides_tidy(group->sides[0]);
			sides_tidy(group->sides[1]);
			group_pair(group, changes);
		}
		for (int run = 0; run < 2; run++)
			for_each_item(struct side, side, group->sides[run])
				if (side->finding)
					g_array_append_vals(unpaired[run], side, 1);
	}
}

GArray *findings_match(const struct analysis *before, const struct analysis *after)
{
	const struct analysis *runs[] = { before, after };
	GArray *changes = g_array_new(FALSE, FALSE, sizeof(struct change));
	GArray *unpaired[] = { sides_new(), sides_new() };

	for (int run = 0; run < 2; run++)
		for_each_pointer(struct finding, finding, runs[run]->findings) {
			struct side side = { .finding = finding,
					     .total_ns = finding->total_ns,
					     .count = finding->count };

			g_array_append_val(unpaired[run], side);
		}
	for (size_t i = 0; i < G_N_ELEMENTS(passes); i++)
		pass_run(&passes[i], runs, unpaired, changes);
	for (int run = 0; run < 2; run++) {
		for_each_item(struct side, side, unpaired[run]) {
			struct change change = {};

			*(run ? &change.after : &change.before) = *side;
			g_array_append_val(changes, change);
		}
		g_array_unref(unpaired[run]);
	}
	return changes;
}
