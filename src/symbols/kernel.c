#include "symbols/kernel.h"

#include "symbols/ranges.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* kallsyms gives no sizes, so a function ends at the next one, or after this much. */
#define MAX_FUNCTION_BYTES (128 << 10)
#define READ_BYTES (64 << 10)

struct kernel_names {
	GArray *functions;  /* of struct kernel_function, sorted */
	GString *text;	    /* the names, each with its NUL */
	GHashTable *frames; /* address -> frame */
};

struct kernel_function {
	u64 start;
	u32 name; /* an offset in `text` */
};

/* A line is "ADDRESS TYPE NAME", perhaps with a tab and a module after it. */
static void add_line(struct kernel_names *names, char *line)
{
	struct kernel_function function = { strtoull(line, &line, 16), names->text->len };
	const char *name = line + strlen(" t ");

	if (!function.start || line[0] != ' ' || !line[1] || !strchr("tTwW", line[1]) ||
	    line[2] != ' ' || g_str_has_prefix(name, "__pfx_") || g_str_has_prefix(name, "__cfi_"))
		return;
	g_array_append_val(names->functions, function);
	if (!g_str_has_prefix(name, "_etext\n") && !g_str_has_prefix(name, "_einittext\n"))
		g_string_append_len(names->text, name, (gssize)strcspn(name, ".\t\n"));
	g_string_append_c(names->text, '\0');
}

static int compare_functions(gconstpointer left, gconstpointer right)
{
	const struct kernel_function *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

struct kernel_names *kernel_names_read(const char *path)
{
	struct kernel_names *names = g_new(struct kernel_names, 1);
	g_autofree char *buffer = g_malloc(READ_BYTES);
	FILE *file = fopen(path, "re");
	char line[1024];

	names->functions = g_array_new(false, false, sizeof(struct kernel_function));
	names->text = g_string_new(NULL);
	names->frames = g_hash_table_new(NULL, NULL);
	if (!file)
		return names;
	setvbuf(file, buffer, _IOFBF, READ_BYTES);
	while (fgets_unlocked(line, sizeof(line), file))
		add_line(names, line);
	fclose(file);
	g_array_sort(names->functions, compare_functions);
	return names;
}

void kernel_names_free(struct kernel_names *names)
{
	if (!names)
		return;
	g_array_unref(names->functions);
	g_string_free(names->text, true);
	g_hash_table_unref(names->frames);
	g_free(names);
}

bool kernel_names_known(const struct kernel_names *names)
{
	return names->functions->len;
}

static const char *name_at(const struct kernel_names *names, u64 address)
{
	guint count = count_starting_by(names->functions, sizeof(struct kernel_function), address);
	const struct kernel_function *function;

	if (!count)
		return NULL;
	function = &g_array_index(names->functions, struct kernel_function, count - 1);
	if (address - function->start >= MAX_FUNCTION_BYTES || !names->text->str[function->name])
		return NULL;
	return names->text->str + function->name;
}

const struct frame *kernel_names_frame(struct kernel_names *names, u64 address)
{
	const struct frame *found = g_hash_table_lookup(names->frames, GSIZE_TO_POINTER(address));
	struct frame frame = { .kind = FRAME_KERNEL, .role = ROLE_RUNTIME };

	if (found)
		return found;
	frame.function = name_at(names, address);
	if (!frame.function) {
		frame.module = "[kernel]";
		frame.offset = address;
	}
	found = frame_intern(&frame);
	g_hash_table_insert(names->frames, GSIZE_TO_POINTER(address), (gpointer)found);
	return found;
}
