#include "symbols/line_table.h"

#include "symbols/ranges.h"

#include <dwarf.h>

#define ROWS_A_BOOKMARK 512
#define LAST_OPCODE 255

/* The machine that runs the program. A row holds up to the next one's address. */
struct row {
	struct dwarf_bytes rest;
	u64 address, file;
	u32 line;
	bool ends_sequence;
	bool is_kept; /* linkers leave the rows of discarded code starting at zero */
};

struct line_table {
	struct line_header header;
	const char *directory;
	GArray *bookmarks; /* of struct row */
	GArray *ranges;	   /* whose value is the number of the bookmark that starts them */
};

static void run_extended(struct row *row)
{
	struct dwarf_bytes operation = take_bytes(&row->rest, take_leb128(&row->rest, false));
	u8 opcode = take_byte(&operation);

	row->ends_sequence = opcode == DW_LNE_end_sequence;
	if (opcode == DW_LNE_set_address) {
		row->address = take_fixed(&operation, sizeof(u64));
		row->is_kept = (s64)row->address > 0;
	}
}

/* Runs one instruction, and says whether it made a row. */
static bool run(const struct line_header *header, struct row *row)
{
	u8 opcode = take_byte(&row->rest);
	u64 size = header->instruction_size;

	if (opcode >= header->opcode_base) {
		opcode -= header->opcode_base;
		row->address += size * (opcode / header->line_range);
		row->line += header->line_base + opcode % header->line_range;
		return true;
	}
	switch (opcode) {
	case 0:
		run_extended(row);
		return row->ends_sequence;
	case DW_LNS_copy:
		return true;
	case DW_LNS_advance_pc:
		row->address += size * take_leb128(&row->rest, false);
		return false;
	case DW_LNS_advance_line:
		row->line += take_leb128(&row->rest, true);
		return false;
	case DW_LNS_set_file:
		row->file = take_leb128(&row->rest, false);
		return false;
	case DW_LNS_const_add_pc:
		row->address += size * ((LAST_OPCODE - header->opcode_base) / header->line_range);
		return false;
	case DW_LNS_fixed_advance_pc:
		row->address += take_fixed(&row->rest, sizeof(u16));
		return false;
	default: {
		struct dwarf_bytes counts = header->operand_counts;

		take_bytes(&counts, opcode - 1);
		for (u8 count = take_byte(&counts); count; count--)
			take_leb128(&row->rest, false);
		return false;
	}
	}
}

static bool next_row(const struct line_header *header, struct row *row)
{
	if (row->ends_sequence)
		*row = (struct row){ .rest = row->rest, .file = 1, .line = 1 };
	while (row->rest.at < row->rest.end)
		if (run(header, row))
			return true;
	return false;
}

static void place_bookmarks(struct line_table *table)
{
	struct row row = { .rest = table->header.program, .ends_sequence = true }, start = row;

	for (u32 count = 0; next_row(&table->header, &row); count++) {
		if (!start.ends_sequence && !row.ends_sequence && count < ROWS_A_BOOKMARK)
			continue;
		if (!start.ends_sequence && start.is_kept && start.address < row.address) {
			ranges_add(table->ranges, start.address, row.address,
				   table->bookmarks->len);
			g_array_append_val(table->bookmarks, start);
		}
		start = row;
		count = 0;
	}
	ranges_sort(table->ranges);
}

struct line_table *line_table_new(const struct line_sections *sections, u64 offset,
				  const char *directory)
{
	struct line_table *table = g_new(struct line_table, 1);

	line_header_read(&table->header, sections, offset, directory);
	table->directory = directory;
	table->bookmarks = g_array_new(false, false, sizeof(struct row));
	table->ranges = ranges_new();
	place_bookmarks(table);
	return table;
}

void line_table_free(struct line_table *table)
{
	line_header_clear(&table->header);
	g_array_unref(table->bookmarks);
	g_array_unref(table->ranges);
	g_free(table);
}

bool line_table_find(const struct line_table *table, u64 address, u64 *file, u32 *line)
{
	const struct range *range = ranges_find(table->ranges, address);
	struct row row;

	if (!range)
		return false;
	row = g_array_index(table->bookmarks, struct row, range->value);
	do {
		*file = row.file;
		*line = row.line;
	} while (next_row(&table->header, &row) && row.address <= address);
	return true;
}

static struct line_file entry_of(const GArray *list, u64 number)
{
	return number < list->len ? g_array_index(list, struct line_file, number)
				  : (struct line_file){ 0 };
}

/* Distributions record relative build directories, which lead nowhere and are left out. */
const char *line_table_path(const struct line_table *table, u64 file)
{
	struct line_file entry = entry_of(table->header.files, file);
	const char *folder = entry_of(table->header.directories, entry.directory).name, *base;
	g_autofree char *path = NULL;
	g_autofree char *absolute = NULL;

	if (!entry.name)
		return NULL;
	path = g_build_filename(folder && !g_path_is_absolute(entry.name) ? folder : "", entry.name,
				NULL);
	base = g_path_is_absolute(path) ? "/" : table->directory;
	if (!base || !g_path_is_absolute(base))
		return intern(path);
	absolute = g_canonicalize_filename(path, base);
	return intern(absolute);
}
