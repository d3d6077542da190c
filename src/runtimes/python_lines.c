#include "runtimes/python_lines.h"

#define NO_LINE_DELTA (-128) /* 3.10 */

/* The forms of a location entry that change the line. The others hold only columns. */
enum location_form {
	FORM_SAME_LINE = 10, /* and the next two: one and two lines on */
	FORM_NO_COLUMNS = 13,
	FORM_LONG = 14,
	FORM_NO_LINE = 15,
};

/* To 3.9: pairs of (bytes until the line changes, the change). */
static s64 line_from_starts(const GByteArray *table, s64 line, s64 offset)
{
	for (u32 i = 0; i + 1 < table->len; i += 2) {
		offset -= table->data[i];
		if (offset < 0)
			break;
		line += (int8_t)table->data[i + 1];
	}
	return line;
}

/* 3.10: pairs of (the length of a range in bytes, the change of line before it). */
static s64 line_from_ranges(const GByteArray *table, s64 line, s64 offset)
{
	for (u32 i = 0; i + 1 < table->len; i += 2) {
		bool has_line = (int8_t)table->data[i + 1] != NO_LINE_DELTA;

		line += has_line ? (int8_t)table->data[i + 1] : 0;
		offset -= table->data[i];
		if (offset < 0)
			return has_line ? line : 0;
	}
	return 0;
}

/* Six bits a byte, lowest first, while bit 6 is set; the value's lowest bit is its sign. */
static s64 signed_varint(const GByteArray *table, u32 at)
{
	s64 value = 0;

	for (u32 shift = 0; at < table->len && shift < 32; at++, shift += 6) {
		value |= (s64)(table->data[at] & 63) << shift;
		if (!(table->data[at] & 64))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: only an entry's first byte has its top bit set. It holds a form and a length. */
static s64 line_from_locations(const GByteArray *table, s64 line, s64 offset)
{
	for (u32 i = 0; i < table->len; i++) {
		u32 form = table->data[i] >> 3 & 15, code_units = (table->data[i] & 7) + 1;

		if (!(table->data[i] & 128))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += signed_varint(table, i + 1);
		else if (form >= FORM_SAME_LINE && form < FORM_NO_COLUMNS)
			line += form - FORM_SAME_LINE;
		offset -= 2L * code_units;
		if (offset < 0)
			return form == FORM_NO_LINE ? 0 : line;
	}
	return 0;
}

u32 python_line(u32 minor, const GByteArray *table, u32 first_line, s32 offset)
{
	s64 line;

	if (offset < 0)
		line = first_line;
	else if (minor <= 9)
		line = line_from_starts(table, first_line, offset);
	else if (minor == 10)
		line = line_from_ranges(table, first_line, offset);
	else
		line = line_from_locations(table, first_line, offset);
	return line > 0 && line <= G_MAXINT32 ? line : 0;
}
