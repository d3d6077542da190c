#include "capture/target.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "bpf/records.h"
#include "capture/cgroups.h"
#include "common/message.h"
#include "common/proc.h"
#include "common/text.h"

static bool is_own_ancestor(pid_t pid)
{
	for (long ancestor = getpid(); ancestor; ancestor = proc_status((pid_t)ancestor, "PPid"))
		if (ancestor == pid)
			return true;
	return false;
}

/* By the kernel's short name, or by the program as it was started. */
static bool has_name(pid_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", pid);
	g_autofree char *program = NULL;
	const char *short_name = proc_name(pid);

	if (!g_strcmp0(short_name, name))
		return true;
	if (!g_file_get_contents(path, &program, NULL, NULL))
		return false;
	if (!strcmp(program, name) || !strcmp(text_basename(program), name))
		return true;
	/* A script's long name is cut, and its first argument is the interpreter. */
	return short_name && strlen(short_name) == NAME_BYTES - 1 &&
	       g_str_has_prefix(name, short_name) && strstr(proc_command(pid) ?: "", name);
}

static int find_by_name(struct target *target)
{
	g_autoptr(GArray) all = proc_list();

	for_each_item(pid_t, pid, all)
		if (has_name(*pid, target->name) && proc_is_alive(*pid) && !is_own_ancestor(*pid))
			g_array_append_val(target->ids, *pid);
	if (!target->ids->len)
		return fail(ESRCH, "no process is named %s; list the names with `ps -eo pid,comm`",
			    target->name);
	return 0;
}

static int check_id(enum target_kind kind, pid_t id)
{
	const char *what = kind == TARGET_THREADS ? "thread" : "pid";
	long process = proc_status(id, "Tgid");

	if (!process)
		return fail(ESRCH, "cannot trace %s %d: there is none; look it up with `ps -eLf`",
			    what, id);
	if (!proc_is_alive(id))
		return fail(ESRCH, "cannot trace %s %d: it has exited; choose one that runs", what,
			    id);
	if (process == getpid())
		return fail(EINVAL, "cannot trace %s %d: that is offcpu itself; choose another",
			    what, id);
	if (kind == TARGET_PROCESSES && process != id)
		return fail(EINVAL, "cannot trace pid %d: it is a thread; use -t %d, or -p %ld", id,
			    id, process);
	return 0;
}

static bool links_to(const char *link, const char *expected)
{
	g_autofree char *actual = g_file_read_link(link, NULL);

	return !g_strcmp0(actual, expected);
}

/* The kernel reports pids as offcpu's namespace numbers them, and /proc must do the same. */
static int check_namespace(void)
{
	g_autofree char *own = g_file_read_link("/proc/self/ns/pid", NULL);

	if (!links_to("/proc/self", text_interned("%d", getpid())))
		return fail(EINVAL, "cannot trace: /proc is missing, or another pid namespace's; "
				    "run offcpu under `unshare --mount-proc`");
	if (!links_to("/proc/self/ns/pid_for_children", own))
		return fail(EINVAL, "cannot trace: offcpu is only half in a pid namespace; let "
				    "unshare or nsenter fork");
	return 0;
}

int target_resolve(struct target *target)
{
	int error = check_namespace();

	if (error)
		return error;
	if (target->kind == TARGET_CGROUP)
		return (target->cgroup = cgroup_find(target->name)) ? 0 : -ENOENT;
	if (target->kind == TARGET_NAME)
		return find_by_name(target);
	for_each_item(pid_t, id, target->ids)
		error = error ?: check_id(target->kind, *id);
	return error;
}

const char *target_title(const struct target *target)
{
	pid_t first;
	const char *name;

	if (target->kind == TARGET_COMMAND) {
		g_autoptr(GString) words = g_string_new(NULL);

		for (char **word = target->command; *word; word++)
			g_string_append_len(words, *word, (gssize)strlen(*word) + 1);
		return command_line(words->str, MIN(words->len, COMMAND_BYTES)) ?: "";
	}
	if (!target->ids->len)
		return target_phrase(target);
	first = g_array_index(target->ids, pid_t, 0);
	name = (target->kind == TARGET_THREADS ? NULL : proc_command(first)) ?: proc_name(first);
	if (target->ids->len > 1)
		return text_interned("%s (%d) and %u more", name ?: "", first,
				     target->ids->len - 1);
	return text_interned("%s (%s%d)", name ?: "",
			     target->kind == TARGET_THREADS ? "thread " : "", first);
}

const char *target_phrase(const struct target *target)
{
	if (target->kind == TARGET_COMMAND)
		return intern(target->command[0]);
	if (target->kind == TARGET_NAME)
		return intern(target->name);
	if (target->kind == TARGET_CGROUP)
		return text_interned("cgroup %s", target->name);
	if (target->kind == TARGET_MACHINE)
		return "all processes";
	return text_interned("%s %d", target->kind == TARGET_THREADS ? "thread" : "pid",
			     g_array_index(target->ids, pid_t, 0));
}
