/*
 * The input is a recording. What loads must survive every output and a diff. zlib's checksum would
 * stop a change to packed rows, so the last bytes of the input are also tried as their stream.
 */
#include "analysis/difference.h"
#include "fuzz.h"
#include "output/diff.h"
#include "output/formats.h"
#include "profile/recording.h"
#include "profile/recording_rows.h"

#include <zlib.h>

#define ROWS_TAIL 64

static void add_rows(struct profile *profile, const u8 *tail)
{
	g_autoptr(GPtrArray) causes = g_ptr_array_new();
	struct unpacker *unpacker = unpacker_new(profile, causes);
	u8 packed[4 * ROWS_TAIL] = { tail[0] % 4 };
	uLongf size = sizeof(packed) - 1;
	GArray *arrays[] = { profile->usages, profile->tallies, profile->turns, profile->stalls };
	enum row_kind kind = tail[1] % ROW_KINDS;
	guint rows = arrays[kind]->len;

	for_each_item(struct tally, tally, profile->tallies)
		g_ptr_array_add(causes, (gpointer)tally->cause);
	compress(packed + 1, &size, tail + 3, tail[2] % (ROWS_TAIL - 3));
	if (!unpacker_add(unpacker, kind, profile->slices->len - 1,
			  (struct blob){ packed, size + 1 }))
		g_array_set_size(arrays[kind], rows);
	unpacker_free(unpacker);
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	g_autofree u8 *copy = g_memdup2(bytes, size);
	g_autofree char *why = NULL;
	struct profile *profile = recording_parse(copy, size, &why);
	struct analysis *whole, *end;
	struct difference *difference;
	struct selection selection;
	FILE *out;

	g_assert_true(!profile != !why);
	if (!profile)
		return 0;
	add_rows(profile, bytes + size - ROWS_TAIL);
	selection = selection_whole(profile);
	whole = analysis_new(profile, &selection);
	selection.from = profile->folded < selection.to ? selection.to - 1 : 0;
	end = analysis_new(profile, &selection);
	difference = difference_new(whole, end);
	out = fopen("/dev/null", "w");
	for (const struct format *format = formats; format->name; format++)
		format->write(out, whole, &(struct output_options){ .show_idle = true });
	diff_text_write(out, difference, false);
	diff_json_write(out, difference, NULL);
	fclose(out);
	difference_free(difference);
	analysis_free(end);
	analysis_free(whole);
	profile_free(profile);
	return 0;
}
