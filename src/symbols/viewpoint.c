#include "symbols/viewpoint.h"

#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/proc.h"

#define NOBODY 65534
#define GONE G_MAXINT64
#define REFRESH_INTERVAL_US (250 * G_TIME_SPAN_MILLISECOND)
#define STEADY_INTERVAL_US (10 * G_TIME_SPAN_SECOND)

void viewpoint_init(struct viewpoint *viewpoint, pid_t pid, const struct viewpoint *parent)
{
	*viewpoint = (struct viewpoint){
		.pid = pid,
		.inner_pid = pid,
		.root = root_ref(parent ? parent->root : root_own()),
		.directory = parent ? g_strdup(parent->directory) : NULL,
		.groups = g_array_new(false, false, sizeof(gid_t)),
	};
	viewpoint_expire(viewpoint);
}

void viewpoint_clear(struct viewpoint *viewpoint)
{
	root_unref(viewpoint->root);
	g_free(viewpoint->directory);
	g_array_unref(viewpoint->groups);
}

static void forget_user(struct viewpoint *viewpoint)
{
	viewpoint->uid = NOBODY;
	viewpoint->gid = NOBODY;
	g_array_set_size(viewpoint->groups, 0);
	viewpoint->is_outdated = true;
}

void viewpoint_expire(struct viewpoint *viewpoint)
{
	forget_user(viewpoint);
	viewpoint->digest = 0;
	viewpoint->refresh_at = 0;
}

static char *read_proc(pid_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	char *text = NULL;

	g_file_get_contents(path, &text, NULL, NULL);
	return text;
}

static char *read_proc_link(pid_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);

	return g_file_read_link(path, NULL);
}

/* The numbers on the line of /proc/PID/status that `label` starts. */
static GArray *status_numbers(const char *status, const char *label)
{
	GArray *numbers = g_array_new(false, false, sizeof(u32));
	char *at = strstr(status, label);

	if (!at)
		return numbers;
	for (at += strlen(label); g_ascii_isdigit(*(at += strspn(at, " \t")));) {
		u32 number = g_ascii_strtoull(at, &at, 10);

		g_array_append_val(numbers, number);
	}
	return numbers;
}

static u32 status_last_number(const char *status, const char *label, u32 otherwise)
{
	g_autoptr(GArray) numbers = status_numbers(status, label);

	return numbers->len ? g_array_index(numbers, u32, numbers->len - 1) : otherwise;
}

/* The kernel spells both links from our root, not from the process's. */
static char *read_directory(pid_t pid)
{
	g_autofree char *root = read_proc_link(pid, "root");
	g_autofree char *directory = read_proc_link(pid, "cwd");

	if (!root || !directory || !g_str_has_prefix(directory, root))
		return NULL;
	return g_build_filename("/", directory + strlen(root), NULL);
}

void viewpoint_refresh(struct viewpoint *viewpoint)
{
	gint64 now = g_get_monotonic_time();
	g_autofree char *status = NULL;
	g_autofree char *directory = NULL;
	struct root *root;
	u64 start_time;

	if (viewpoint->refresh_at == GONE ||
	    (now < viewpoint->refresh_at && !viewpoint->is_outdated))
		return;
	viewpoint->is_outdated = false;
	viewpoint->refresh_at = now + REFRESH_INTERVAL_US;
	start_time = proc_start_time(viewpoint->pid);
	if (!start_time || (viewpoint->start_time && start_time != viewpoint->start_time)) {
		viewpoint->refresh_at = GONE;
		return;
	}
	viewpoint->start_time = start_time;
	status = read_proc(viewpoint->pid, "status");
	if (!status)
		return;
	/* The last ids on these lines are the ones that file access is checked against. */
	viewpoint->uid = status_last_number(status, "\nUid:", NOBODY);
	viewpoint->gid = status_last_number(status, "\nGid:", NOBODY);
	viewpoint->inner_pid = (pid_t)status_last_number(status, "\nNSpid:", viewpoint->pid);
	g_array_unref(viewpoint->groups);
	viewpoint->groups = status_numbers(status, "\nGroups:");

	directory = read_directory(viewpoint->pid);
	root = root_of(viewpoint->pid);
	if (!root)
		return;
	root_unref(viewpoint->root);
	viewpoint->root = root;
	g_free(viewpoint->directory);
	viewpoint->directory = g_steal_pointer(&directory);
}

/*
 * What changed may be the user, whose rights must not outlast it. Threads can differ for good, so
 * the next look may wait until a file is wanted. One is taken now and then in any case, since the
 * last may have caught a passing change.
 */
void viewpoint_follow(struct viewpoint *viewpoint, u64 digest)
{
	gint64 overdue_us = g_get_monotonic_time() - viewpoint->refresh_at;
	bool is_first = !viewpoint->digest;

	if (digest != viewpoint->digest)
		forget_user(viewpoint);
	viewpoint->digest = digest;
	if (is_first || overdue_us >= (viewpoint->is_outdated ? 0 : STEADY_INTERVAL_US))
		viewpoint_refresh(viewpoint);
}

/* The raw system call changes this thread alone. */
static bool set_thread_groups(const GArray *groups)
{
	return !syscall(SYS_setgroups, (size_t)groups->len, groups->data);
}

static GArray *own_groups(void)
{
	GArray *groups = g_array_new(false, true, sizeof(gid_t));

	g_array_set_size(groups, MAX(getgroups(0, NULL), 0));
	if (getgroups((int)groups->len, (void *)groups->data) < 0)
		g_array_set_size(groups, 0);
	return groups;
}

/* Whether this thread now has the process's file access. Being its user already will do. */
static bool assume_user(const struct viewpoint *viewpoint)
{
	bool has_groups = set_thread_groups(viewpoint->groups);

	setfsgid(viewpoint->gid);
	setfsuid(viewpoint->uid);
	return (has_groups || viewpoint->uid == geteuid()) &&
	       (uid_t)setfsuid(-1) == viewpoint->uid && (gid_t)setfsgid(-1) == viewpoint->gid;
}

/* The kernel does the checking, so that directories and access control lists count too. */
int viewpoint_open(const struct viewpoint *viewpoint, const char *path, struct stat *status)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct own[_LINUX_CAPABILITY_U32S_3] = { 0 };
	struct __user_cap_data_struct lowered[_LINUX_CAPABILITY_U32S_3];
	g_autoptr(GArray) groups = own_groups();
	g_autofree char *absolute = NULL;
	int fd = -1;

	if (!g_path_is_absolute(path) && !viewpoint->directory)
		return -1;
	if (syscall(SYS_capget, &header, own))
		return -1;
	absolute =
		g_build_filename(g_path_is_absolute(path) ? "/" : viewpoint->directory, path, NULL);
	memcpy(lowered, own, sizeof(own));
	if (viewpoint->uid)
		lowered[0].effective = lowered[1].effective = 0;
	if (assume_user(viewpoint) && !syscall(SYS_capset, &header, lowered))
		fd = reopen_regular(root_find(viewpoint->root, absolute), status);
	setfsuid(geteuid());
	setfsgid(getegid());
	syscall(SYS_capset, &header, own);
	set_thread_groups(groups);
	return fd;
}
