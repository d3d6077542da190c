/* Finding the debug information that was split off an ELF file. */
#pragma once

#include "symbols/image.h"

/* Where a file is. Lookups try its root, then ours. */
struct location {
	struct root *root;
	const char *path; /* interned */
};

/* The debug file that matches `image`, on this machine or downloaded, or NULL. Sets `*found`. */
struct image *debug_file_find(struct image *image, const struct location *location,
			      struct location *found);

/* The file into which dwz moved what `image` shares with others, or NULL. */
struct image *debug_file_find_shared(struct image *image, const struct location *location);

/* The small symbol file packed into the .gnu_debugdata of `image`, or NULL. */
struct image *debug_file_unpack_mini(struct image *image);
