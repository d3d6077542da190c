/* Whose code a Go source file is. */
#pragma once

#include "common/frame.h"

/* Where one build found its sources. Both strings are interned. */
struct go_roots {
	const char *standard;	 /* "/usr/lib/go/src/"; "" with -trimpath; NULL if unknown */
	const char *application; /* the main module, if it was built from the module cache */
};

/* Takes the files of runtime.goexit and main.main. Either may be NULL. */
struct go_roots go_roots_from(const char *goexit_file, const char *main_file);

enum frame_role go_role(const struct go_roots *roots, const char *file);
