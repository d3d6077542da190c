#include "capture/candidates.h"

#include <inttypes.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/socket_table.h"
#include "common/clock.h"
#include "common/proc.h"

/* Listeners are opened early, and a busy server has very many descriptors. */
#define DESCRIPTORS_SEARCHED 128

static void candidate_free(gpointer item)
{
	struct candidate *candidate = item;

	g_free(candidate->command);
	g_free(candidate->user);
	g_free(candidate->ports);
	g_free(candidate);
}

static char *read_entry(const char *directory, const char *name, gsize *length)
{
	g_autofree char *path = g_build_filename(directory, name, NULL);
	char *text = NULL;

	g_file_get_contents(path, &text, length, NULL);
	return text;
}

static void read_listeners(pid_t pid, GHashTable *ports)
{
	g_autoptr(GArray) sockets = bound_sockets(pid, false);

	for_each_item(struct bound_socket, socket, sockets)
		g_hash_table_insert(ports, g_strdup_printf("socket:[%" PRIu64 "]", socket->inode),
				    g_strdup_printf("%u", socket->port));
}

/* `ports` gains the listeners of each network namespace when that is first met. */
static char *find_ports(pid_t pid, const char *directory, GHashTable *ports)
{
	g_autofree char *namespace_path = g_build_filename(directory, "ns/net", NULL);
	g_autofree char *descriptors = g_build_filename(directory, "fd", NULL);
	char *namespace = g_file_read_link(namespace_path, NULL);
	g_autoptr(GDir) list = g_dir_open(descriptors, 0, NULL);
	g_autoptr(GPtrArray) found = g_ptr_array_new();
	const char *name;

	if (namespace && g_hash_table_insert(ports, namespace, NULL))
		read_listeners(pid, ports);
	for (int i = 0; list && i < DESCRIPTORS_SEARCHED && (name = g_dir_read_name(list)); i++) {
		g_autofree char *path = g_build_filename(descriptors, name, NULL);
		g_autofree char *object = g_file_read_link(path, NULL);
		char *port = object ? g_hash_table_lookup(ports, object) : NULL;

		if (port && !g_ptr_array_find_with_equal_func(found, port, g_str_equal, NULL))
			g_ptr_array_add(found, port);
	}
	g_ptr_array_add(found, NULL);
	return g_strjoinv(",", (char **)found->pdata);
}

static void count_activity(const char *directory, struct candidate *candidate)
{
	g_autofree char *tasks = g_build_filename(directory, "task", NULL);
	g_autoptr(GDir) list = g_dir_open(tasks, 0, NULL);

	for (const char *tid; list && (tid = g_dir_read_name(list)); candidate->threads++) {
		g_autofree char *name = g_build_filename(tid, "schedstat", NULL);
		g_autofree char *text = read_entry(tasks, name, NULL);
		char *at = text;

		for (int i = 0; text && i < ACTIVITY_COUNT; i++)
			candidate->counts[i] += strtoull(at, &at, 10);
	}
	candidate->counted_at = clock_ns(CLOCK_BOOTTIME);
}

/* On the boot clock. */
static u64 started_at(pid_t pid)
{
	return proc_start_time(pid) * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

static struct candidate *candidate_new(pid_t pid, const struct candidate *before, GHashTable *ports)
{
	g_autofree char *directory = g_strdup_printf("/proc/%d", pid);
	gsize length = 0;
	g_autofree char *command = read_entry(directory, "cmdline", &length);
	struct candidate *candidate, born = { 0 };
	const struct passwd *user;
	struct stat status;

	if (!length || stat(directory, &status))
		return NULL;
	for (gsize i = 0; i < length; i++)
		command[i] = command[i] ?: ' ';
	user = getpwuid(status.st_uid);
	candidate = g_new0(struct candidate, 1);
	candidate->pid = pid;
	candidate->command = g_strchomp(g_steal_pointer(&command));
	candidate->user = user ? g_strdup(user->pw_name) : g_strdup_printf("%u", status.st_uid);
	candidate->ports = find_ports(pid, directory, ports);
	count_activity(directory, candidate);
	if (!before) {
		born.counted_at = started_at(pid);
		before = &born;
	}
	/* A thread that exits takes its counts along. */
	for (int i = 0; i < ACTIVITY_COUNT; i++)
		candidate->rates[i] = MAX((double)candidate->counts[i] - before->counts[i], 0) *
				      NS_PER_S / MAX(candidate->counted_at - before->counted_at, 1);
	return candidate;
}

static int likeliest_first(gconstpointer left, gconstpointer right)
{
	const struct candidate *a = *(struct candidate **)left, *b = *(struct candidate **)right;
	double x = a->rates[ACTIVITY_WAKES], y = b->rates[ACTIVITY_WAKES];

	return (!*a->ports - !*b->ports) ?: (x < y) - (x > y);
}

GPtrArray *candidates_list(const GPtrArray *earlier)
{
	g_autoptr(GHashTable) ports =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autoptr(GHashTable) by_pid = g_hash_table_new(g_int_hash, g_int_equal);
	GPtrArray *candidates = g_ptr_array_new_with_free_func(candidate_free);
	g_autoptr(GArray) pids = proc_list();

	if (earlier)
		for_each_pointer(struct candidate, candidate, earlier)
			g_hash_table_insert(by_pid, &candidate->pid, candidate);
	for_each_item(pid_t, pid, pids) {
		struct candidate *candidate = NULL;

		if (*pid != getpid())
			candidate = candidate_new(*pid, g_hash_table_lookup(by_pid, pid), ports);
		if (candidate)
			g_ptr_array_add(candidates, candidate);
	}
	g_ptr_array_sort(candidates, likeliest_first);
	return candidates;
}
