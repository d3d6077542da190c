#include "symbols/lines.h"

#include "symbols/ranges.h"

#include <dwarf.h>

#define MAX_NESTING 128

/* What is kept of a compilation unit. */
struct unit {
	struct line_table *table;
	GArray *functions; /* ranges whose value is a function's offset */
	bool has_all_functions;
};

struct lines {
	struct debug_info *info;
	GHashTable *units; /* by offset */
};

static void unit_free(gpointer data)
{
	struct unit *unit = data;

	line_table_free(unit->table);
	g_array_unref(unit->functions);
	g_free(unit);
}

struct lines *lines_new(struct debug_info *info)
{
	struct lines *lines = g_new(struct lines, 1);

	lines->info = info;
	lines->units = g_hash_table_new_full(NULL, NULL, NULL, unit_free);
	return lines;
}

void lines_free(struct lines *lines)
{
	if (!lines)
		return;
	g_hash_table_unref(lines->units);
	g_free(lines);
}

/* Most definitions are in namespaces. Those of lambdas are in types inside other functions. */
static GArray *index_functions(Dwarf_Die *unit, bool everywhere)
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
			die_add_ranges(&path[depth], functions, dwarf_dieoffset(&path[depth]));
		if ((everywhere ? tag != DW_TAG_inlined_subroutine : tag == DW_TAG_namespace) &&
		    depth + 1 < MAX_NESTING && !dwarf_child(&path[depth], &path[depth + 1])) {
			depth++;
			continue;
		}
		while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]))
			depth--;
	}
	ranges_sort(functions);
	return functions;
}

static struct unit *unit_of(struct lines *lines, Dwarf_Die *die, u64 offset)
{
	struct unit *unit = g_hash_table_lookup(lines->units, GSIZE_TO_POINTER(offset));

	if (!unit) {
		unit = g_new(struct unit, 1);
		*unit = (struct unit){ debug_info_line_table(lines->info, die),
				       index_functions(die, false), false };
		g_hash_table_insert(lines->units, GSIZE_TO_POINTER(offset), unit);
	}
	return unit;
}

static bool find_function(struct unit *unit, Dwarf_Die *die, u64 address, Dwarf_Die *function)
{
	const struct range *range;

	if (!unit->has_all_functions && !ranges_find(unit->functions, address)) {
		g_array_unref(unit->functions);
		unit->functions = index_functions(die, true);
		unit->has_all_functions = true;
	}
	range = ranges_find(unit->functions, address);
	return range && dwarf_offdie(dwarf_cu_getdwarf(die->cu), range->value, function);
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
	return intern(name);
}

static struct frame place_of_code(const struct line_table *table, u64 address)
{
	u64 file;
	u32 line;

	if (!line_table_find(table, address, &file, &line))
		return (struct frame){ 0 };
	return (struct frame){ .file = line_table_path(table, file), .line = line };
}

static struct frame place_of_call(const struct line_table *table, Dwarf_Die *call)
{
	u64 file = number_attribute(call, DW_AT_call_file, UINT64_MAX);

	return (struct frame){ .file = line_table_path(table, file),
			       .line = number_attribute(call, DW_AT_call_line, 0) };
}

void lines_at(struct lines *lines, u64 address, GArray *frames)
{
	Dwarf_Die die, calls[MAX_NESTING];
	struct frame frame;
	struct unit *unit;
	u64 offset;

	if (!debug_info_unit_at(lines->info, address, &die, &offset))
		return;
	unit = unit_of(lines, &die, offset);
	frame = place_of_code(unit->table, address);
	if (find_function(unit, &die, address, &calls[0])) {
		for (int i = find_inlined_calls(calls, address) - 1; i > 0; i--) {
			frame.function = function_name(&calls[i]);
			frame.inlined = true;
			g_array_append_val(frames, frame);
			frame = place_of_call(unit->table, &calls[i]);
		}
		frame.function = function_name(&calls[0]);
	}
	g_array_append_val(frames, frame);
}
