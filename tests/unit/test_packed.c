/* Reads from a zlib stream, in any order, give the bytes that were compressed. */
#include "symbols/packed.h"

#include <zlib.h>

#define PLAIN_BYTES (2 << 20)
#define MAX_READ_BYTES 300000

static void test_any_order(void)
{
	static u8 plain[PLAIN_BYTES], compressed[PLAIN_BYTES], part[MAX_READ_BYTES];
	uLongf size = sizeof(compressed);
	struct packed *packed;

	for (size_t i = 0; i < sizeof(plain); i++)
		plain[i] = i * i >> 12 & 15;
	g_assert_cmpint(compress2(compressed, &size, plain, sizeof(plain), 1), ==, Z_OK);
	packed = packed_new(compressed, size);
	for (int i = 0; i < 100; i++) {
		int length = g_test_rand_int_range(1, MAX_READ_BYTES);
		int offset = g_test_rand_int_range(0, PLAIN_BYTES - length);

		g_assert_true(packed_read(packed, offset, part, length));
		g_assert_cmpmem(part, length, plain + offset, length);
	}
	g_assert_false(packed_read(packed, PLAIN_BYTES - 1, part, 2));
	g_assert_true(packed_read(packed, PLAIN_BYTES - 1, part, 1));
	packed_free(packed);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/packed/any-order", test_any_order);
	return g_test_run();
}
