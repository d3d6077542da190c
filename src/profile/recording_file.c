/*
 * A commit has four steps, and may stop at any byte of any of them:
 *
 *   1. New pages are appended. No old page points to them yet, so readers ignore them.
 *   2. The new contents of old pages are appended as a journal, which ends in a checksum.
 *   3. The old pages are overwritten. A reader that finds a whole journal does this itself.
 *   4. The journal is cut off.
 *
 * A full disk stops step 1 or 2, before anything old is touched. Only the order of the system calls
 * matters, so nothing is synced: that would guard against a loss of power alone.
 */
#include "profile/recording_file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define JOURNAL_MARK "offcpu\0j"

struct journal_entry {
	u64 offset;
	u8 page[RECORDING_PAGE_SIZE];
};

struct journal_end {
	u32 entries, checksum;
	char mark[8];
};

struct recording_file {
	sqlite3_vfs vfs;
	sqlite3 *database;
	int fd;
	int error;		  /* the first; nothing is written after it */
	u64 size, committed_size; /* of the database, without a journal */
	GByteArray *journal;
};

struct handle {
	sqlite3_file base;
	struct recording_file *file;
};

static struct recording_file *file_of(sqlite3_file *handle)
{
	return ((struct handle *)handle)->file;
}

static bool put(struct recording_file *file, const u8 *bytes, size_t size, u64 offset)
{
	for (size_t done = 0; done < size && !file->error;) {
		ssize_t written = pwrite(file->fd, bytes + done, size - done, offset + done);

		if (written > 0)
			done += written;
		else if (!written || errno != EINTR)
			file->error = written ? -errno : -ENOSPC;
	}
	return !file->error;
}

static void cut(struct recording_file *file, u64 size)
{
	if (ftruncate(file->fd, size) && !file->error)
		file->error = -errno;
}

/* With cache_spill off, SQLite writes whole pages, only as it commits, and reads none back. */
static int handle_write(sqlite3_file *handle, const void *page, int size, sqlite3_int64 at)
{
	struct recording_file *file = file_of(handle);
	u64 offset = at;

	g_assert(size == RECORDING_PAGE_SIZE);
	if (offset < file->committed_size) {
		g_byte_array_append(file->journal, (const u8 *)&offset, sizeof(offset));
		g_byte_array_append(file->journal, page, size);
		return SQLITE_OK;
	}
	file->size = MAX(file->size, offset + size);
	return put(file, page, size, offset) ? SQLITE_OK : SQLITE_IOERR_WRITE;
}

static int handle_read(sqlite3_file *handle, void *to, int size, sqlite3_int64 offset)
{
	ssize_t got;

	memset(to, 0, size);
	if ((u64)offset >= file_of(handle)->size)
		return SQLITE_IOERR_SHORT_READ;
	got = pread(file_of(handle)->fd, to, size, offset);
	return got == size ? SQLITE_OK : SQLITE_IOERR_READ;
}

static int handle_size(sqlite3_file *handle, sqlite3_int64 *size)
{
	*size = file_of(handle)->size;
	return SQLITE_OK;
}

static int handle_control(G_GNUC_UNUSED sqlite3_file *handle, G_GNUC_UNUSED int request,
			  G_GNUC_UNUSED void *argument)
{
	return SQLITE_NOTFOUND;
}

static int handle_nothing(G_GNUC_UNUSED sqlite3_file *handle)
{
	return 0;
}

static int handle_ignore(G_GNUC_UNUSED sqlite3_file *handle, G_GNUC_UNUSED int level)
{
	return SQLITE_OK;
}

static int vfs_open(sqlite3_vfs *vfs, G_GNUC_UNUSED const char *name, sqlite3_file *handle,
		    int flags, G_GNUC_UNUSED int *flags_used)
{
	static const sqlite3_io_methods methods = {
		.iVersion = 1,
		.xClose = handle_nothing,
		.xRead = handle_read,
		.xWrite = handle_write,
		.xSync = handle_ignore,
		.xFileSize = handle_size,
		.xLock = handle_ignore,
		.xUnlock = handle_ignore,
		.xFileControl = handle_control,
		.xSectorSize = handle_nothing,
		.xDeviceCharacteristics = handle_nothing,
	};

	g_assert(flags & SQLITE_OPEN_MAIN_DB);
	*(struct handle *)handle = (struct handle){ { &methods }, vfs->pAppData };
	return SQLITE_OK;
}

/* There are no side files. */
static int vfs_access(G_GNUC_UNUSED sqlite3_vfs *vfs, G_GNUC_UNUSED const char *name,
		      G_GNUC_UNUSED int flags, int *exists)
{
	*exists = false;
	return SQLITE_OK;
}

static int vfs_full_path(G_GNUC_UNUSED sqlite3_vfs *vfs, const char *name, int size, char *path)
{
	g_strlcpy(path, name, size);
	return SQLITE_OK;
}

struct recording_file *recording_file_new(int fd)
{
	static const char settings[] =
		"PRAGMA journal_mode = OFF; PRAGMA cache_spill = OFF; PRAGMA temp_store = MEMORY;"
		"PRAGMA locking_mode = EXCLUSIVE; PRAGMA auto_vacuum = NONE;"
		"PRAGMA page_size = " G_STRINGIFY(RECORDING_PAGE_SIZE);
	struct recording_file *file = g_new0(struct recording_file, 1);

	file->fd = fd;
	file->journal = g_byte_array_new();
	file->vfs = *sqlite3_vfs_find(NULL);
	file->vfs.zName = g_strdup_printf("offcpu-%p", file);
	file->vfs.szOsFile = sizeof(struct handle);
	file->vfs.pAppData = file;
	file->vfs.xOpen = vfs_open;
	file->vfs.xAccess = vfs_access;
	file->vfs.xFullPathname = vfs_full_path;
	if (sqlite3_vfs_register(&file->vfs, false) ||
	    sqlite3_open_v2("recording", &file->database, SQLITE_OPEN_READWRITE, file->vfs.zName) ||
	    sqlite3_exec(file->database, settings, NULL, NULL, NULL))
		g_error("SQLite: %s", sqlite3_errmsg(file->database));
	return file;
}

sqlite3 *recording_file_database(const struct recording_file *file)
{
	return file->database;
}

int recording_file_commit(struct recording_file *file, bool whole)
{
	GByteArray *journal = file->journal;
	struct journal_end end = { .mark = JOURNAL_MARK };

	if (file->error)
		return file->error;
	if (!whole || sqlite3_exec(file->database, "COMMIT", NULL, NULL, NULL))
		file->error = file->error ?: -EIO;
	end.entries = journal->len / sizeof(struct journal_entry);
	end.checksum = crc32_z(0, journal->data, journal->len);
	g_byte_array_append(journal, (const u8 *)&end, sizeof(end));
	if (!put(file, journal->data, journal->len, file->size)) {
		cut(file, file->committed_size);
		return file->error;
	}
	for (u32 i = 0; i < end.entries; i++) {
		const struct journal_entry *entry = (struct journal_entry *)journal->data + i;

		if (!put(file, entry->page, sizeof(entry->page), entry->offset))
			return file->error;
	}
	cut(file, file->size);
	file->committed_size = file->size;
	g_byte_array_set_size(journal, 0);
	return file->error;
}

void recording_file_free(struct recording_file *file)
{
	sqlite3_close(file->database);
	sqlite3_vfs_unregister(&file->vfs);
	g_free((char *)file->vfs.zName);
	g_byte_array_unref(file->journal);
	g_free(file);
}

void recording_file_replay(u8 *bytes, size_t size)
{
	struct journal_entry entry;
	struct journal_end end;
	size_t start;

	if (size < sizeof(end))
		return;
	size -= sizeof(end);
	memcpy(&end, bytes + size, sizeof(end));
	if (memcmp(end.mark, JOURNAL_MARK, sizeof(end.mark)) != 0 ||
	    end.entries > size / sizeof(entry))
		return;
	start = size - end.entries * sizeof(entry);
	if (crc32_z(0, bytes + start, size - start) != end.checksum)
		return;
	for (size_t at = start; at < size; at += sizeof(entry)) {
		memcpy(&entry, bytes + at, sizeof(entry));
		if (entry.offset < start && start - entry.offset >= sizeof(entry.page))
			memcpy(bytes + entry.offset, entry.page, sizeof(entry.page));
	}
}
