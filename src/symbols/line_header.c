#include "symbols/line_header.h"

#include <dwarf.h>

#define MAX_FILES (1 << 20)

struct reading {
	const struct line_sections *sections;
	struct dwarf_bytes bytes;
	u32 offset_size;
};

static const char *string_in(struct dwarf_bytes section, struct reading *reading)
{
	take_bytes(&section, take_fixed(&reading->bytes, reading->offset_size));
	return take_string(&section);
}

/* Reads a string into `name`, or a number into `directory`. False for an unknown form. */
static bool read_field(struct reading *reading, u64 form, struct line_file *field)
{
	switch (form) {
	case DW_FORM_string:
		return (field->name = take_string(&reading->bytes));
	case DW_FORM_line_strp:
		return (field->name = string_in(reading->sections->line_str, reading));
	case DW_FORM_strp:
		return (field->name = string_in(reading->sections->str, reading));
	case DW_FORM_udata:
		field->directory = take_leb128(&reading->bytes, false);
		return true;
	case DW_FORM_data1:
	case DW_FORM_data2:
		field->directory = take_fixed(&reading->bytes, form == DW_FORM_data1 ? 1 : 2);
		return true;
	case DW_FORM_data16:
		take_bytes(&reading->bytes, 16);
		return true;
	default:
		return false;
	}
}

/* From DWARF 5, a list starts with the meaning and form of each field of its entries. */
static bool read_list(struct reading *reading, GArray *list)
{
	u32 field_count = take_byte(&reading->bytes);
	const struct dwarf_bytes formats = reading->bytes;

	for (u32 i = 0; i < 2 * field_count; i++)
		take_leb128(&reading->bytes, false);
	for (u64 count = take_leb128(&reading->bytes, false); count; count--) {
		struct dwarf_bytes format = formats;
		struct line_file entry = { 0 };

		if (!field_count || reading->bytes.at == reading->bytes.end || count > MAX_FILES)
			return false;
		for (u32 i = 0; i < field_count; i++) {
			u64 meaning = take_leb128(&format, false);
			struct line_file field = { 0 };

			if (!read_field(reading, take_leb128(&format, false), &field))
				return false;
			if (meaning == DW_LNCT_path)
				entry.name = field.name;
			else if (meaning == DW_LNCT_directory_index)
				entry.directory = field.directory;
		}
		g_array_append_val(list, entry);
	}
	return true;
}

/* Before, it ends with an empty name, and leaves out number 0. */
static void read_old_list(struct dwarf_bytes *bytes, GArray *list, const char *first, bool of_files)
{
	struct line_file entry = { .name = first };

	g_array_append_val(list, entry);
	while ((entry.name = take_string(bytes)) && *entry.name && list->len < MAX_FILES) {
		if (of_files) {
			entry.directory = take_leb128(bytes, false);
			take_leb128(bytes, false); /* its time */
			take_leb128(bytes, false); /* its size */
		}
		g_array_append_val(list, entry);
	}
}

void line_header_read(struct line_header *header, const struct line_sections *sections, u64 offset,
		      const char *directory)
{
	struct reading reading = { .sections = sections, .offset_size = sizeof(u32) };
	struct dwarf_bytes section = sections->line, table, *bytes = &reading.bytes;
	u64 length, version;

	*header = (struct line_header){
		.directories = g_array_new(false, false, sizeof(struct line_file)),
		.files = g_array_new(false, false, sizeof(struct line_file)),
	};
	take_bytes(&section, offset);
	length = take_fixed(&section, sizeof(u32));
	if (length == G_MAXUINT32)
		length = take_fixed(&section, reading.offset_size = sizeof(u64));
	table = take_bytes(&section, length);
	version = take_fixed(&table, sizeof(u16));
	take_bytes(&table, version >= 5 ? 2 : 0); /* the sizes of an address and a segment */
	*bytes = take_bytes(&table, take_fixed(&table, reading.offset_size));
	header->instruction_size = take_byte(bytes);
	take_bytes(bytes, version >= 4 ? 2 : 1); /* operations an instruction; is_stmt */
	header->line_base = (int8_t)take_byte(bytes);
	header->line_range = take_byte(bytes);
	header->opcode_base = take_byte(bytes);
	if (version < 2 || version > 5 || !header->line_range || !header->opcode_base)
		return;
	header->operand_counts = take_bytes(bytes, header->opcode_base - 1);
	if (version < 5) {
		read_old_list(bytes, header->directories, directory, false);
		read_old_list(bytes, header->files, NULL, true);
	} else if (!read_list(&reading, header->directories) ||
		   !read_list(&reading, header->files)) {
		return;
	}
	header->program = table;
}

void line_header_clear(struct line_header *header)
{
	g_array_unref(header->directories);
	g_array_unref(header->files);
}
