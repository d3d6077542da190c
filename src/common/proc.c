#include "common/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAT_FLAGS_FIELD 9
#define STAT_START_TIME_FIELD 22
#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD 0x200000

/* Reads the start of a file as a string, and returns its size. */
G_GNUC_PRINTF(3, 4) static size_t read_start(char *text, size_t room, const char *format, ...)
{
	g_autofree char *path = NULL;
	va_list arguments;
	ssize_t size = 0;
	int fd;

	va_start(arguments, format);
	path = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		size = read(fd, text, room - 1);
		close(fd);
	}
	size = MAX(size, 0);
	text[size] = '\0';
	return size;
}

const char *command_line(const char *arguments, size_t size)
{
	g_autoptr(GString) line = g_string_new(NULL);
	bool cut = size >= MOST_COMMAND_BYTES && arguments[size - 1];

	/* A process that sets its own title pads it with NULs. */
	while (size && !arguments[size - 1])
		size--;
	for (size_t at = 0, length; at < size; at += length + 1) {
		g_autofree char *word = g_strndup(arguments + at, size - at);
		bool plain = !at || (*word && !strpbrk(word, " \t\n;|&<>'\"$*?"));
		g_autofree char *quoted = plain ? NULL : g_shell_quote(word);

		length = strlen(word);
		g_string_append_printf(line, "%s%s", at ? " " : "", plain ? word : quoted);
	}
	if (cut)
		g_string_append(line, "...");
	return line->len ? intern(g_strchomp(line->str)) : NULL;
}

const char *proc_command(pid_t pid)
{
	char text[MOST_COMMAND_BYTES + 1];

	return command_line(text, read_start(text, sizeof(text), "/proc/%d/cmdline", pid));
}

const char *proc_name(pid_t pid)
{
	char text[80];
	size_t size = read_start(text, sizeof(text), "/proc/%d/comm", pid);

	if (!size)
		return NULL;
	text[size - 1] = '\0';
	return intern(text);
}

/* A newline in the process's name is escaped here, so a key cannot be forged. */
static const char *status_value(const char *status, const char *key)
{
	g_autofree char *label = g_strconcat("\n", key, ":\t", NULL);
	const char *found = strstr(status, label);

	return found ? found + strlen(label) : "";
}

long proc_status(pid_t pid, const char *key)
{
	char text[8192];

	read_start(text, sizeof(text), "/proc/%d/status", pid);
	return strtol(status_value(text, key), NULL, 10);
}

bool proc_is_alive(pid_t pid)
{
	char text[8192];

	return read_start(text, sizeof(text), "/proc/%d/status", pid) &&
	       (!strchr("ZX", *status_value(text, "State")) ||
		strtol(status_value(text, "Threads"), NULL, 10) > 1);
}

/* The name, which is the second field, may hold any character. */
static u64 proc_stat(pid_t pid, int number)
{
	char text[1024];
	const char *at;

	read_start(text, sizeof(text), "/proc/%d/stat", pid);
	at = strrchr(text, ')');
	for (int field = 2; at && field < number; field++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}

u64 proc_start_time(pid_t pid)
{
	return proc_stat(pid, STAT_START_TIME_FIELD);
}

bool proc_is_kernel_thread(pid_t pid)
{
	return proc_stat(pid, STAT_FLAGS_FIELD) & PF_KTHREAD;
}

bool proc_is_fork(pid_t pid)
{
	return proc_stat(pid, STAT_FLAGS_FIELD) & PF_FORKNOEXEC;
}

s64 proc_runs(pid_t pid, pid_t tid)
{
	char text[80];
	const char *last;

	read_start(text, sizeof(text), "/proc/%d/task/%d/schedstat", pid, tid);
	last = strrchr(text, ' ');
	return last ? strtoll(last, NULL, 10) : -1;
}

GArray *proc_list(void)
{
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	g_autoptr(GDir) all = g_dir_open("/proc", 0, NULL);

	for (const char *name; all && (name = g_dir_read_name(all));) {
		pid_t pid = (pid_t)strtol(name, NULL, 10);

		if (pid)
			g_array_append_val(pids, pid);
	}
	return pids;
}

/* Only links are read: following one could hang on a dead file server. */
static bool link_is(int directory, const char *name, u64 inode, bool is_pipe, bool writing_end)
{
	char wanted[40], link[40] = "";
	struct stat mode;

	snprintf(wanted, sizeof(wanted), "%s:[%" G_GUINT64_FORMAT "]", is_pipe ? "pipe" : "socket",
		 inode);
	if (readlinkat(directory, name, link, sizeof(link) - 1) < 0 || strcmp(link, wanted) != 0)
		return false;
	return !is_pipe || (!fstatat(directory, name, &mode, AT_SYMLINK_NOFOLLOW) &&
			    mode.st_mode & (writing_end ? S_IWUSR : S_IRUSR));
}

bool proc_holds(pid_t pid, u64 inode, bool is_pipe, bool writing_end)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/fd", pid);
	DIR *descriptors = opendir(path);
	bool found = false;

	if (!descriptors)
		return false;
	for (struct dirent *entry; !found && (entry = readdir(descriptors));)
		found = link_is(dirfd(descriptors), entry->d_name, inode, is_pipe, writing_end);
	closedir(descriptors);
	return found;
}
