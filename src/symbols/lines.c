#include "symbols/lines.h"

#include "symbols/ranges.h"

#include <dwarf.h>

#define MAX_NESTING 128

struct lines {
	struct debug_info *info;
	GHashTable *functions; /* a unit's offset -> ranges whose value is a function's offset */
};

struct lines *lines_new(struct debug_info *info)
{
	struct lines *lines = g_new(struct lines, 1);

	lines->info = info;
	lines->functions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	return lines;
}

void lines_free(struct lines *lines)
{
	if (!lines)
		return;
	g_hash_table_unref(lines->functions);
	g_free(lines);
}

/* Definitions nest in namespaces, and those of lambdas in types inside other functions. */
static GArray *index_functions(Dwarf_Die *unit)
{
	GArray *functions = ranges_new();
	Dwarf_Die path[MAX_NESTING];
	const void *reached = unit->addr;
	int depth = dwarf_child(unit, &path[0]) ? -1 : 0;

	/* In a sound file each step goes forward; a hostile one could repeat whole subtrees. */
	while (depth >= 0 && path[depth].addr > reached) {
		int tag = dwarf_tag(&path[depth]);

		reached = path[depth].addr;
		if (tag == DW_TAG_subprogram)
			die_add_ranges(&path[depth], functions);
		if (tag != DW_TAG_inlined_subroutine && depth + 1 < MAX_NESTING &&
		    !dwarf_child(&path[depth], &path[depth + 1])) {
			depth++;
			continue;
		}
		while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]))
			depth--;
	}
	ranges_sort(functions);
	return functions;
}

static bool find_function(struct lines *lines, Dwarf_Die *unit, u64 address, Dwarf_Die *function)
{
	GArray *functions = g_hash_table_lookup(lines->functions, unit->addr);
	const struct range *range;

	if (!functions) {
		functions = index_functions(unit);
		g_hash_table_insert(lines->functions, unit->addr, functions);
	}
	range = ranges_find(functions, address);
	return range && dwarf_offdie(dwarf_cu_getdwarf(unit->cu), range->value, function);
}

/* Fills `calls` with the function in calls[0] and what is inlined at `address`, outermost first. */
static int find_inlined_calls(Dwarf_Die calls[MAX_NESTING], u64 address)
{
	int count = 1;
	Dwarf_Die die;
	bool more = !dwarf_child(&calls[0], &die);

	while (more && count < MAX_NESTING) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram || dwarf_haspc(&die, address) <= 0) {
			more = !dwarf_siblingof(&die, &die);
			continue;
		}
		if (tag == DW_TAG_inlined_subroutine)
			calls[count++] = die;
		more = !dwarf_child(&die, &die);
	}
	return count;
}

static const char *string_attribute(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static u64 number_attribute(Dwarf_Die *die, unsigned int name, u64 otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? otherwise : value;
}

/* Only a mangled linkage name says more than the plain one: it has the namespace and class. */
static const char *function_name(Dwarf_Die *die)
{
	const char *name = string_attribute(die, DW_AT_linkage_name);

	if (!name)
		name = string_attribute(die, DW_AT_MIPS_linkage_name);
	if (!name || !(g_str_has_prefix(name, "_Z") || g_str_has_prefix(name, "_R")))
		name = string_attribute(die, DW_AT_name);
	return g_intern_string(name);
}

/* Distributions record relative build directories, which lead nowhere and are left out. */
static const char *source_path(Dwarf_Die *unit, const char *file)
{
	const char *directory = string_attribute(unit, DW_AT_comp_dir);
	g_autofree char *path = NULL;

	if (!file)
		return NULL;
	if (!g_path_is_absolute(file) && !(directory && g_path_is_absolute(directory)))
		return g_intern_string(file);
	path = g_canonicalize_filename(file, g_path_is_absolute(file) ? "/" : directory);
	return g_intern_string(path);
}

static struct frame place_of_code(Dwarf_Die *unit, u64 address)
{
	Dwarf_Line *line = dwarf_getsrc_die(unit, address);
	int number = 0;

	if (!line || dwarf_lineno(line, &number))
		return (struct frame){ 0 };
	return (struct frame){ .file = source_path(unit, dwarf_linesrc(line, NULL, NULL)),
			       .line = number };
}

static struct frame place_of_call(Dwarf_Die *unit, Dwarf_Die *call)
{
	u64 file = number_attribute(call, DW_AT_call_file, UINT64_MAX);
	Dwarf_Files *files;

	if (dwarf_getsrcfiles(unit, &files, NULL))
		return (struct frame){ 0 };
	return (struct frame){ .file = source_path(unit, dwarf_filesrc(files, file, NULL, NULL)),
			       .line = number_attribute(call, DW_AT_call_line, 0) };
}

void lines_at(struct lines *lines, u64 address, GArray *frames)
{
	Dwarf_Die unit, calls[MAX_NESTING];
	struct frame frame;

	if (!debug_info_unit_at(lines->info, address, &unit))
		return;
	frame = place_of_code(&unit, address);
	if (find_function(lines, &unit, address, &calls[0])) {
		for (int i = find_inlined_calls(calls, address) - 1; i > 0; i--) {
			frame.function = function_name(&calls[i]);
			frame.inlined = true;
			g_array_append_val(frames, frame);
			frame = place_of_call(&unit, &calls[i]);
		}
		frame.function = function_name(&calls[0]);
	}
	g_array_append_val(frames, frame);
}
