/* Gets a file's bytes, and tells from their header whether they can be a recording. */
#include "profile/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/message.h"
#include "profile/recording_file.h"
#include "profile/recording_read.h"
#include "profile/recording_schema.h"

/* https://www.sqlite.org/fileformat.html#the_database_header */
#define SQLITE_MARK "SQLite format 3"
#define GZIP_MARK "\x1f\x8b"
#define HEADER_SIZE 100
#define HEADER_PAGE_SIZE 16
#define HEADER_WRITE_VERSION 18
#define HEADER_READ_VERSION 19
#define HEADER_PAGE_COUNT 28
#define HEADER_USER_VERSION 60
#define HEADER_APPLICATION_ID 68

static u32 big_endian(const u8 *bytes, size_t size)
{
	u32 value = 0;

	while (size--)
		value = value << 8 | *bytes++;
	return value;
}

static bool is_sqlite(const u8 *bytes, size_t size)
{
	return !memcmp(bytes, SQLITE_MARK, MIN(size, sizeof(SQLITE_MARK)));
}

/* Returns why these bytes cannot be a whole recording of this version, or NULL. */
static char *header_check(const u8 *bytes, size_t size)
{
	u64 whole_size;
	u32 version;

	if (!size)
		return g_strdup("it is empty");
	if (size >= strlen(GZIP_MARK) && !memcmp(bytes, GZIP_MARK, strlen(GZIP_MARK)))
		return g_strdup("it is compressed; if it is a recording, unpack it with gunzip");
	if (!is_sqlite(bytes, size))
		return g_strdup("it is not a recording; `offcpu record` makes one");
	if (size < HEADER_SIZE)
		return g_strdup("it is truncated; copy it again");
	if (big_endian(bytes + HEADER_APPLICATION_ID, 4) != RECORDING_APPLICATION_ID)
		return g_strdup("it is not a recording, but another program's SQLite database");
	version = big_endian(bytes + HEADER_USER_VERSION, 4);
	if (version > RECORDING_VERSION)
		return g_strdup_printf("its format, version %u, is newer than this offcpu's, %d; "
				       "upgrade offcpu",
				       version, RECORDING_VERSION);
	whole_size = (u64)big_endian(bytes + HEADER_PAGE_SIZE, 2) *
		     big_endian(bytes + HEADER_PAGE_COUNT, 4);
	if (size < whole_size)
		return g_strdup_printf("it is truncated to %zu of %zu bytes; copy it again", size,
				       (size_t)whole_size);
	return NULL;
}

struct profile *recording_parse(u8 *bytes, size_t size, char **why)
{
	recording_file_replay(bytes, size);
	*why = header_check(bytes, size);
	if (*why)
		return NULL;
	/* Some browsers of databases switch a file to WAL, which cannot be read from memory. */
	bytes[HEADER_READ_VERSION] = bytes[HEADER_WRITE_VERSION] = 1;
	return recording_read(bytes, size, why);
}

/* Stops early in what is no database, which may be endless. Returns 0 or an errno. */
static int read_all(int fd, GString *bytes)
{
	for (size_t size = 0; is_sqlite((u8 *)bytes->str, size);) {
		ssize_t got;

		g_string_set_size(bytes, size + MAX(size, 1 << 16));
		got = read(fd, bytes->str + size, bytes->len - size);
		if (got < 0)
			return errno;
		g_string_truncate(bytes, size += got);
		if (!got)
			break;
	}
	return 0;
}

/* The file may be being recorded to: a reading that overlaps a commit is made again. */
static int read_settled(int fd, GString *bytes)
{
	for (int tries = 10;; tries--) {
		struct stat before, after;
		int error = fstat(fd, &before) ? errno : read_all(fd, g_string_truncate(bytes, 0));

		if (error || !tries || fstat(fd, &after) || !S_ISREG(after.st_mode) ||
		    (before.st_size == after.st_size &&
		     !memcmp(&before.st_mtim, &after.st_mtim, sizeof(after.st_mtim))))
			return error;
		lseek(fd, 0, SEEK_SET);
	}
}

struct profile *recording_load(const char *path)
{
	g_autoptr(GString) bytes = g_string_new(NULL);
	int fd = g_str_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	int error = fd < 0 ? errno : read_settled(fd, bytes);
	struct profile *profile = NULL;
	g_autofree char *why = NULL;

	if (fd >= 0)
		close(fd);
	if (!error)
		profile = recording_parse((u8 *)bytes->str, bytes->len, &why);
	if (!profile)
		tell("cannot read %s: %s", path, why ?: g_strerror(error));
	return profile;
}
