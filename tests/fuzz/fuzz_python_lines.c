/* The input is a question and a line table, which is read in each of CPython's formats. */
#include "fuzz.h"
#include "runtimes/python_lines.h"

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	u32 first_line;
	s32 offset;

	if (!take(&bytes, &size, &first_line, sizeof(first_line)) ||
	    !take(&bytes, &size, &offset, sizeof(offset)))
		return 0;
	for (u32 minor = 9; minor <= 11; minor++)
		python_line(minor, &(GByteArray){ (u8 *)bytes, size }, first_line, offset);
	return 0;
}
