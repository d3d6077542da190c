#include "cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/caller.h"
#include "common/message.h"

#define PRIVATE_MODE 0600

static int cannot_write(struct output_file *file, int error)
{
	fail(error, "cannot write %s: %s; choose another place with -o", file->path ?: "the result",
	     strerror(error));
	output_file_discard(file);
	return -error;
}

/* A link to a file is kept, and the file that it leads to is replaced. */
static int open_beside(struct output_file *file)
{
	char *real = realpath(file->path, NULL);
	g_autofree char *directory = g_path_get_dirname(real ?: file->path);
	uid_t uid;
	gid_t gid;
	int fd;

	if (real) {
		g_free(file->path);
		file->path = real;
	}
	file->temporary = g_build_filename(directory, ".offcpu-XXXXXX", NULL);
	/* Without a name, nothing is left after a kill. Not every file system allows that. */
	fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, PRIVATE_MODE);
	file->nameless = fd >= 0;
	if (!file->nameless)
		fd = g_mkstemp_full(file->temporary, O_RDWR | O_CLOEXEC, PRIVATE_MODE);
	if (fd < 0)
		g_clear_pointer(&file->temporary, g_free);
	else if (caller_identity(&uid, &gid) && fchown(fd, uid, gid))
		tell("%s will belong to root: %s", file->path, strerror(errno));
	return fd;
}

/* Such as /dev/stdout, which must be written to even where it leads to a regular file. */
static bool names_a_descriptor(const char *path)
{
	return g_str_has_prefix(path, "/dev/std") || g_str_has_prefix(path, "/dev/fd/") ||
	       g_str_has_prefix(path, "/proc/self/fd/");
}

int output_file_open(struct output_file *file, const char *path)
{
	struct stat existing;
	bool exists;
	int fd;

	*file = (struct output_file){ .stream = stdout };
	if (!path || !strcmp(path, "-"))
		return 0;
	*file = (struct output_file){ .path = g_strdup(path) };
	/* stat has the kernel apply its rules on links in shared directories. */
	exists = !stat(path, &existing);
	if (!exists && errno != ENOENT)
		return cannot_write(file, errno);
	if (g_str_has_suffix(path, "/"))
		return cannot_write(file, EISDIR);
	if (exists && (!S_ISREG(existing.st_mode) || names_a_descriptor(path)))
		fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
	else
		fd = open_beside(file);
	if (fd < 0 || !(file->stream = fdopen(fd, "w")))
		return cannot_write(file, errno);
	return 0;
}

/* A link cannot replace a file, so the temporary name comes first. */
static int give_name(struct output_file *file)
{
	g_autofree char *source = g_strdup_printf("/proc/self/fd/%d", fileno(file->stream));
	char *blanks = strrchr(file->temporary, '-') + 1;

	snprintf(blanks, strlen(blanks) + 1, "%08x", g_random_int());
	if (linkat(AT_FDCWD, source, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW))
		return -1;
	file->nameless = false;
	return 0;
}

int output_file_commit(struct output_file *file)
{
	if (fflush(file->stream) || ferror(file->stream) || (file->nameless && give_name(file)) ||
	    (file->path && fclose(g_steal_pointer(&file->stream))) ||
	    (file->temporary && rename(file->temporary, file->path)))
		return cannot_write(file, errno ?: EIO);
	g_clear_pointer(&file->temporary, g_free);
	output_file_discard(file);
	return 0;
}

void output_file_discard(struct output_file *file)
{
	if (file->path && file->stream)
		fclose(file->stream);
	if (file->temporary && !file->nameless)
		unlink(file->temporary);
	g_free(file->temporary);
	g_free(file->path);
	*file = (struct output_file){ 0 };
}

bool output_wants_colour(const struct output_file *file)
{
	return isatty(fileno(file->stream)) && !*(g_getenv("NO_COLOR") ?: "") &&
	       g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}
