/* Builds Go programs with the `go` that is first on PATH. */
#pragma once

#include "common/base.h"

#include <glib/gstdio.h>

struct go_build {
	char *directory, *program;
	char *symbols; /* as nm printed them, before the program was stripped */
};

/* False, and the test is skipped, without Go. */
static inline bool go_build(const char *source, const char *flags, struct go_build *build)
{
	const char *words[] = { "sh", "-c", NULL, NULL };
	g_autofree char *go = g_find_program_in_path("go"), *file = NULL, *command = NULL;
	int status;

	if (!go) {
		g_test_skip("go is not installed");
		return false;
	}
	build->directory = g_dir_make_tmp(NULL, NULL);
	build->program = g_build_filename(build->directory, "main", NULL);
	file = g_strconcat(build->program, ".go", NULL);
	g_assert_true(g_file_set_contents(file, source, -1, NULL));
	command = g_strdup_printf(
		"CGO_ENABLED=1 CC=gcc go build %s main.go && rm main.go && nm main && strip main",
		flags);
	words[2] = command;
	g_assert_true(g_spawn_sync(build->directory, (char **)words, NULL, G_SPAWN_SEARCH_PATH,
				   NULL, NULL, &build->symbols, NULL, &status, NULL));
	g_assert_cmpint(status, ==, 0);
	return true;
}

static inline void go_build_clear(struct go_build *build)
{
	g_assert_cmpint(g_remove(build->program), ==, 0);
	g_assert_cmpint(g_rmdir(build->directory), ==, 0);
	g_free(build->directory);
	g_free(build->program);
	g_free(build->symbols);
}
