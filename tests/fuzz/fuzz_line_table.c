/* The input is a DWARF line table, and also the strings that it refers to. */
#include "fuzz.h"
#include "symbols/line_table.h"

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	const struct dwarf_bytes all = { bytes, bytes + size };
	struct line_table *table = line_table_new(&(struct line_sections){ all, all, all }, 0, "/");
	u64 file;
	u32 line;

	for (u64 address = 1; address < 4096; address += 17)
		if (line_table_find(table, address, &file, &line))
			line_table_path(table, file);
	line_table_free(table);
	return 0;
}
