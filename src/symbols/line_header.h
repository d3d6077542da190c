/* The header of a line table, in DWARF 2 to 5: its files, and how its program is encoded. */
#pragma once

#include "symbols/dwarf_bytes.h"

/* The sections that a line table uses. Any may be empty. */
struct line_sections {
	struct dwarf_bytes line, line_str, str;
};

struct line_file {
	const char *name; /* NULL if unknown */
	u64 directory;
};

struct line_header {
	GArray *directories, *files; /* of struct line_file, by number */
	struct dwarf_bytes operand_counts, program;
	u8 instruction_size, line_range, opcode_base;
	int8_t line_base;
};

/*
 * Reads the header at `offset`; its program is empty if that fails. `directory` is the build's.
 * The strings stay in the sections.
 */
void line_header_read(struct line_header *header, const struct line_sections *sections, u64 offset,
		      const char *directory);

void line_header_clear(struct line_header *header);
