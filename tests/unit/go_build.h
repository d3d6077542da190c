/* Builds Go programs with the `go` that is first on PATH, for tests to read. */
#pragma once

#include "runtimes/runtimes.h"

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

static inline bool go_build_workload(const char *name, const char *flags, struct go_build *build)
{
	g_autofree char *path = g_build_filename("tests/workloads/go", name, NULL), *source = NULL;

	g_assert_true(g_file_get_contents(path, &source, NULL, NULL));
	return go_build(source, flags, build);
}

static inline void go_build_clear(struct go_build *build)
{
	g_assert_cmpint(g_remove(build->program), ==, 0);
	g_assert_cmpint(g_rmdir(build->directory), ==, 0);
	g_free(build->directory);
	g_free(build->program);
	g_free(build->symbols);
}

static inline void ignore_config(G_GNUC_UNUSED void *context, G_GNUC_UNUSED pid_t pid,
				 G_GNUC_UNUSED const struct walk_config *config)
{
}

static inline void refuse_notice(G_GNUC_UNUSED void *context, const char *text)
{
	g_test_fail_printf("notice: %s", text);
}

static const struct program_sink quiet_sink = { ignore_config, refuse_notice, NULL };
