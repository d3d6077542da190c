/* One line a stack, in microseconds, as flamegraph.pl and speedscope read it. */
#include <inttypes.h>

#include "analysis/flame.h"
#include "common/text.h"
#include "output/formats.h"

struct folder {
	FILE *out;
	GString *line;	    /* the frames so far, each with its semicolon */
	GHashTable *fields; /* by interned name */
};

/* The format has no escapes, so a semicolon becomes a comma. */
static const char *field(struct folder *folder, const char *name)
{
	char *text = g_hash_table_lookup(folder->fields, name);

	if (!text) {
		text = g_strdelimit(text_printable(*name ? name : "[unnamed]"), ";", ',');
		g_hash_table_insert(folder->fields, (gpointer)name, text);
	}
	return text;
}

/* Rounding the edges, not the widths, keeps the sum exact however many stacks there are. */
static u64 microseconds(u64 start_ns, u64 total_ns)
{
	return (start_ns + total_ns) / NS_PER_US - start_ns / NS_PER_US;
}

/* A leaf ends in a bracket, so that no reader takes the end of a name for a second count. */
static void write_leaf(struct folder *folder, const struct flame_node *leaf)
{
	u64 us = microseconds(leaf->start_ns, leaf->total_ns);

	if (!us)
		return;
	fwrite(folder->line->str, 1, folder->line->len, folder->out);
	fputs(field(folder, leaf->name), folder->out);
	if (leaf->idle)
		fprintf(folder->out, " (%s)", field(folder, leaf->heaviest->idle_reason));
	fprintf(folder->out, "%s %" PRIu64 "\n", leaf->estimated_ns ? " (estimated)" : "", us);
}

static void write_children(struct folder *folder, const struct flame_node *node)
{
	size_t length = folder->line->len;

	for (u32 i = 0; i < node->child_count; i++) {
		const struct flame_node *child = &node->children[i];

		if (child->kind == FLAME_CAUSE) {
			write_leaf(folder, child);
			continue;
		}
		if (child->kind != FLAME_SECTION)
			g_string_append_c(g_string_append(folder->line, field(folder, child->name)),
					  ';');
		else if (child->idle)
			g_string_append(folder->line, "[idle];");
		write_children(folder, child);
		g_string_truncate(folder->line, length);
	}
}

void folded_write(FILE *out, const struct analysis *analysis, const struct output_options *options)
{
	struct flame *flame = flame_new(analysis, options->weight, NULL);
	g_autoptr(GHashTable) fields = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GString) line = g_string_new(NULL);
	struct folder folder = { out, line, fields };
	u64 unused_us = microseconds(flame->weighed_ns, flame->root.total_ns - flame->weighed_ns);

	write_children(&folder, &flame->root);
	if (flame->against_cpus && unused_us)
		fprintf(out, "[idle CPUs] %" PRIu64 "\n", unused_us);
	g_string_assign(line, "[asynchronous];");
	write_children(&folder, &flame->asynchronous);
	/* The format has no comments either; a stack without time upsets no reader and no sum. */
	for_each_pointer(const char, notice, analysis->notices)
		fprintf(out, "[notice: %s] 0\n", field(&folder, notice));
	flame_free(flame);
}
