#include "cli/input.h"

#include <sys/stat.h>

#include "common/message.h"
#include "common/text.h"
#include "profile/recording.h"

static bool is_same_file(const char *path, const char *other_path)
{
	struct stat file, other;

	return !stat(path, &file) && !stat(other_path, &other) && file.st_dev == other.st_dev &&
	       file.st_ino == other.st_ino;
}

/* The boundary between slices that is nearest to `ns`. */
static u32 boundary_near(const struct profile *profile, u64 ns)
{
	u32 slice = 0;

	while (slice < profile->slices->len &&
	       (profile_slice_start(profile, slice) + profile_slice_start(profile, slice + 1)) / 2 <
		       ns)
		slice++;
	return slice;
}

struct profile *input_load(const char *path, const struct options *options,
			   struct selection *selection)
{
	struct profile *profile = recording_load(path);
	u64 end_ns;

	if (!profile)
		return NULL;
	if (options->output && is_same_file(path, options->output))
		usage_error("-o would replace the recording %s; choose another name", path);
	*selection = selection_whole(profile);
	end_ns = profile_slice_start(profile, selection->to);
	if (options->from_ns && options->from_ns >= end_ns)
		usage_error("--from is past the end of %s, which lasts %s", path,
			    text_duration(end_ns).text);
	selection->from = MIN(boundary_near(profile, options->from_ns), selection->to - 1);
	if (options->to_ns)
		selection->to = MAX(boundary_near(profile, options->to_ns), selection->from + 1);
	if ((selection->from && selection->from < profile->folded) ||
	    selection->to < profile->folded)
		usage_error(
			"%s was saved from a long live view, and holds its first %s only as a sum; "
			"choose a stretch with all of that or none of it",
			path, text_duration(profile_slice_start(profile, profile->folded)).text);
	return profile;
}
