#include "capture/cgroups.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>

#include "common/message.h"
#include "common/text.h"

#define SHORT_CONTAINER_ID 12

/* A mounted hierarchy. Its strings are interned. */
struct hierarchy {
	const char *directory;
	const char *root;    /* the cgroup that is mounted there */
	const char *options; /* with a comma at each end; empty for version 2 */
	int rank;
};

/* Version 2 and systemd's own hierarchy have a cgroup for every unit; the others may not. */
static int rank_of(const char *controllers)
{
	return !*controllers ? 0 : strstr(controllers, "name=systemd") ? 1 : 2;
}

static int fullest_first(const void *a, const void *b)
{
	return ((const struct hierarchy *)a)->rank - ((const struct hierarchy *)b)->rank;
}

static char **read_lines(const char *path)
{
	g_autofree char *text = NULL;

	g_file_get_contents(path, &text, NULL, NULL);
	return g_strsplit(text ?: "", "\n", -1);
}

static const char *unescaped(const char *field)
{
	g_autofree char *text = g_strcompress(field);

	return intern(text);
}

static GArray *list_hierarchies(void)
{
	GArray *all = g_array_new(FALSE, FALSE, sizeof(struct hierarchy));
	g_auto(GStrv) lines = read_lines("/proc/self/mountinfo");

	for (char **line = lines; *line; line++) {
		const char *type = strstr(*line, " - cgroup");
		g_auto(GStrv) fields = g_strsplit(*line, " ", -1);
		struct hierarchy found = { .options = "" };

		if (!type)
			continue;
		found.root = unescaped(fields[3]);
		found.directory = unescaped(fields[4]);
		if (!g_str_has_prefix(type, " - cgroup2 "))
			found.options = text_interned(",%s,", strrchr(type, ' ') + 1);
		found.rank = rank_of(found.options);
		g_array_append_val(all, found);
	}
	g_array_sort(all, fullest_first);
	return all;
}

static const char *cgroup_at(const char *path)
{
	g_autofree char *real = realpath(path, NULL);
	struct statfs system;

	if (!real || !g_file_test(real, G_FILE_TEST_IS_DIR) || statfs(real, &system) ||
	    (system.f_type != CGROUP_SUPER_MAGIC && system.f_type != CGROUP2_SUPER_MAGIC))
		return NULL;
	return intern(real);
}

/* A container may be shown only its own part of a hierarchy, while paths start at the top. */
static const char *find_by_path(const struct hierarchy *hierarchy, const char *path)
{
	size_t length = strlen(hierarchy->root);
	bool from_top = g_str_has_prefix(path, hierarchy->root) && strchr("/", path[length]);

	return cgroup_at(text_interned("%s/%s", hierarchy->directory, path + from_top * length));
}

static bool is_called(const char *directory, const char *name)
{
	static const char *const suffixes[] = { "", ".service", ".scope", ".slice", NULL };
	size_t length = strlen(name);

	if (length >= SHORT_CONTAINER_ID && strspn(name, "0123456789abcdef") == length)
		return strstr(directory, name) && !strstr(directory, "conmon");
	return g_str_has_prefix(directory, name) && g_strv_contains(suffixes, directory + length);
}

/* Adds the outermost cgroups of that name: the system's unit hides a user's or a container's. */
static void find_by_name(const struct hierarchy *hierarchy, const char *name, GPtrArray *found)
{
	g_autoptr(GPtrArray) level = g_ptr_array_new_with_free_func(g_free);

	g_ptr_array_add(level, g_strdup(hierarchy->directory));
	while (level->len && !found->len) {
		g_autoptr(GPtrArray) parents = g_steal_pointer(&level);

		level = g_ptr_array_new_with_free_func(g_free);
		for_each_pointer(char, parent, parents) {
			g_autoptr(GDir) children = g_dir_open(parent, 0, NULL);

			for (const char *child; children && (child = g_dir_read_name(children));) {
				g_autofree char *path = g_build_filename(parent, child, NULL);

				if (!g_file_test(path, G_FILE_TEST_IS_DIR))
					continue;
				if (is_called(child, name))
					g_ptr_array_add(found, (void *)intern(path));
				g_ptr_array_add(level, g_steal_pointer(&path));
			}
		}
	}
}

static bool has_controllers(const struct hierarchy *hierarchy, const char *controllers)
{
	if (!*controllers)
		return !*hierarchy->options;
	return strstr(hierarchy->options, text_interned(",%s,", controllers));
}

static void search(const char *given, GPtrArray *found)
{
	g_autoptr(GArray) hierarchies = list_hierarchies();
	g_auto(GStrv) fields = g_strsplit(given, ":", 3);
	bool is_line = g_regex_match_simple("^[0-9]+:[^:/]*:/", given, 0, 0);

	for_each_item(struct hierarchy, hierarchy, hierarchies) {
		const char *directory = NULL;

		if (found->len || (is_line && !has_controllers(hierarchy, fields[1])))
			continue;
		if (strchr(given, '/'))
			directory = find_by_path(hierarchy, is_line ? fields[2] : given);
		else
			find_by_name(hierarchy, given, found);
		if (directory)
			g_ptr_array_add(found, (void *)directory);
	}
}

const char *cgroup_find(const char *given)
{
	g_autoptr(GPtrArray) found = g_ptr_array_new();
	const char *directory = cgroup_at(given);

	if (directory)
		return directory;
	search(given, found);
	if (found->len == 1)
		return found->pdata[0];
	if (found->len)
		fail(EINVAL, "cannot trace cgroup %s: it could be %s or %s; give its whole path",
		     given, (char *)found->pdata[0], (char *)found->pdata[1]);
	else
		fail(ENOENT,
		     "cannot trace cgroup %s: there is none; give a running unit, or a path from "
		     "/proc/PID/cgroup",
		     given);
	return NULL;
}

/* What people start from a login has only that login in common. */
static const char *service_at(const char *path)
{
	g_auto(GStrv) parts = g_strsplit(path, "/", -1);

	for (guint i = g_strv_length(parts); i--;)
		if (g_str_has_suffix(parts[i], ".service") || g_str_has_suffix(parts[i], ".scope"))
			return g_str_has_prefix(parts[i], "session-") ? NULL : intern(parts[i]);
	return intern(path);
}

const char *cgroup_service(pid_t pid)
{
	g_autofree char *file = g_strdup_printf("/proc/%d/cgroup", pid);
	g_auto(GStrv) lines = read_lines(file);
	const char *service = NULL;
	int best = INT_MAX;

	for (char **line = lines; *line; line++) {
		g_auto(GStrv) fields = g_strsplit(*line, ":", 3);

		if (g_strv_length(fields) < 3 || !strcmp(fields[2], "/") ||
		    rank_of(fields[1]) >= best)
			continue;
		best = rank_of(fields[1]);
		service = service_at(fields[2]);
	}
	return service;
}
