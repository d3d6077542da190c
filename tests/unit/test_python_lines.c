#include "runtimes/python_lines.h"

/*
 * Each version's table for this function, with 200 empty lines inside the call, and the lines that
 * its own co_lines() or dis.findlinestarts() gives:
 *
 *	def f(a):
 *	    while a:
 *	        try:
 *	            g(
 *	                a)
 *	        except E as e:
 *	            a = 0
 *	    return a
 */
static const struct sample {
	u32 minor;
	const u8 *table;
	u32 size;
	struct {
		s32 end;
		u32 line;
	} ranges[24];
} samples[] = {
	{ 9,
	  (const u8[]){
		  0, 1, 4, 1, 2, 1, 2, 127, 0, 74, 2, 128, 0, 183, 8, 127, 0, 75, 14, 1, 28, 1 },
	  22,
	  { { 4, 2 },
	    { 6, 3 },
	    { 8, 4 },
	    { 10, 205 },
	    { 18, 4 },
	    { 32, 206 },
	    { 60, 207 },
	    { 64, 208 } } },
	{ 10,
	  (const u8[]){ 4,  1,	2,  1, 2, 1,   0, 127, 2, 74,  0, 129, 8, 182, 0, 127,
			14, 75, 16, 1, 8, 128, 2, 255, 0, 129, 4, 179, 0, 127, 4, 79 },
	  32,
	  { { 4, 2 },
	    { 6, 3 },
	    { 8, 4 },
	    { 10, 205 },
	    { 18, 4 },
	    { 32, 206 },
	    { 48, 207 },
	    { 56, 0 },
	    { 58, 206 },
	    { 62, 2 },
	    { 66, 208 } } },
	{ 11,
	  (const u8[]){ 128, 0,	  216, 7,   8,	240, 0,	  77,  3,   2,	 9,   240, 2,  76,  3,
			3,   9,	  221, 3,   4,	240, 82,  6,   0,   5,	 6,   241, 83, 6,   73,
			3,   4,	  7,   244, 0,	73,  3,	  4,   7,   240, 0,   73,  3,  4,   7,
			240, 0,	  73,  3,   4,	7,   248, 245, 84,  6,	 0,   10,  11, 240, 0,
			1,   3,	  9,   240, 0,	1,   3,	  9,   240, 0,	 1,   3,   9,  216, 7,
			8,   128, 49,  128, 49, 128, 49,  128, 49,  128, 49,  128, 49, 248, 248,
			248, 248, 240, 3,   1,	3,   9,	  248, 248, 248, 240, 89,  6,  0,   8,
			9,   240, 0,   77,  3,	2,   9,	  240, 92,  6,	 0,   9,   10, 128, 24 },
	  120,
	  { { 2, 1 },
	    { 6, 2 },
	    { 8, 3 },
	    { 20, 4 },
	    { 22, 205 },
	    { 40, 4 },
	    { 42, 0 },
	    { 60, 206 },
	    { 74, 207 },
	    { 82, 0 },
	    { 84, 206 },
	    { 90, 0 },
	    { 94, 2 },
	    { 98, 208 } } },
	{ 14,
	  (const u8[]){ 128, 0,	  223, 7,   8,	 240, 2,   76,	3,  3,	9,  220, 3,   4,  240,
			82,  6,	  0,   5,   6,	 246, 83,  6,	73, 3,	4,  7,	 240, 88, 6,
			0,   9,	  10,  128, 24,	 248, 244, 5,	0,  10, 11, 244, 0,   1,  3,
			9,   216, 7,   8,   134, 49,  251, 240, 3,  1,	3,  9,	 250 },
	  58,
	  { { 2, 1 },
	    { 18, 2 },
	    { 20, 3 },
	    { 30, 4 },
	    { 32, 205 },
	    { 46, 4 },
	    { 50, 208 },
	    { 52, 0 },
	    { 72, 206 },
	    { 88, 207 },
	    { 96, 0 },
	    { 98, 206 },
	    { 104, 0 } } },
};

static u32 line_in(u32 minor, const u8 *bytes, u32 size, s32 offset)
{
	/* Of the exact size, so that the sanitizer sees a read past the end. */
	g_autoptr(GByteArray) table = g_byte_array_new_take(g_memdup2(bytes, size), size);

	return python_line(minor, table, 1, offset);
}

static void test_every_instruction(void)
{
	for (const struct sample *sample = samples; sample < samples + G_N_ELEMENTS(samples);
	     sample++) {
		s32 offset = 0;

		for (int i = 0; sample->ranges[i].end; i++)
			for (; offset < sample->ranges[i].end; offset += 2)
				g_assert_cmpuint(
					line_in(sample->minor, sample->table, sample->size, offset),
					==, sample->ranges[i].line);
		g_assert_cmpuint(line_in(sample->minor, sample->table, sample->size, -2), ==, 1);
	}
}

static void test_past_the_end(void)
{
	for (const struct sample *sample = samples; sample < samples + G_N_ELEMENTS(samples);
	     sample++)
		for (u32 size = 0; sample->minor >= 10 && size <= sample->size; size++)
			g_assert_cmpuint(line_in(sample->minor, sample->table, size, G_MAXINT32),
					 ==, 0);
}

static void test_impossible_lines(void)
{
	static const u8 before_the_file[] = { 0, 0x81, 2, 0 };
	static const u8 endless_number[] = { 0xf0, 0x7e, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f,
					     0x7f, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f };

	g_assert_cmpuint(line_in(9, before_the_file, sizeof(before_the_file), 0), ==, 0);
	g_assert_cmpuint(line_in(10, before_the_file, sizeof(before_the_file), 0), ==, 0);
	g_assert_cmpuint(line_in(11, endless_number, sizeof(endless_number), 0), ==, 0);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/python-lines/every-instruction", test_every_instruction);
	g_test_add_func("/python-lines/past-the-end", test_past_the_end);
	g_test_add_func("/python-lines/impossible-lines", test_impossible_lines);
	return g_test_run();
}
