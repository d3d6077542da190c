#include "profile/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/message.h"
#include "common/text.h"
#include "profile/recording_file.h"
#include "profile/recording_schema.h"

/* https://www.sqlite.org/fileformat.html#the_database_header */
#define SQLITE_MARK "SQLite format 3"
#define HEADER_SIZE 100
#define HEADER_PAGE_SIZE 16
#define HEADER_WRITE_VERSION 18
#define HEADER_READ_VERSION 19
#define HEADER_PAGE_COUNT 28
#define HEADER_USER_VERSION 60
#define HEADER_APPLICATION_ID 68

/* Far beyond what any real recording holds. */
#define LONGEST_WAKER_CHAIN 64
#define SMALLEST_ROW 16

struct reader {
	sqlite3 *database;
	struct profile *profile;
	GPtrArray *objects[TABLE_COUNT]; /* of the tables that are referred to, by id */
	struct unpacker *unpacker;
	struct recording_row head;
};

union row {
	struct recording_row head;
	struct frame frame;
	const struct stack *stack;
	struct cause cause;
	struct thread_info thread;
	struct process_info process;
	struct source source;
	const char *notice;
	struct slice slice;
	struct details_row details;
};

static void *object_of(const struct reader *reader, enum table_id table, u64 id)
{
	return id < reader->objects[table]->len ? reader->objects[table]->pdata[id] : NULL;
}

static const struct stack *frames_parse(const struct reader *reader, const char *text)
{
	g_autoptr(GPtrArray) frames = g_ptr_array_sized_new(64);

	for (char before = '['; *text == before && g_ascii_isdigit(text[1]); before = ',') {
		void *frame =
			object_of(reader, TABLE_FRAMES, strtoull(text + 1, (char **)&text, 10));

		if (!frame)
			return NULL;
		g_ptr_array_add(frames, frame);
	}
	if (strcmp(text, frames->len ? "]" : "[]") != 0)
		return NULL;
	return stack_intern((const struct frame *const *)frames->pdata, frames->len);
}

static char **lines_parse(const char *text)
{
	char **lines = g_strsplit(text, "\n", 0);
	guint count = g_strv_length(lines);

	if (count)
		g_clear_pointer(&lines[count - 1], g_free);
	return lines;
}

static bool text_read(const struct reader *reader, const struct column *column, const char *text,
		      void *at)
{
	const void **pointer = at;

	switch (column->type) {
	case COLUMN_NAME:
		for (unsigned int value = 0; value <= column->most; value++) {
			number_set(at, column->size, value);
			if (g_str_equal(text, column->name_of(value)))
				return true;
		}
		return false;
	case COLUMN_TEXT:
		return (*pointer = intern(text));
	case COLUMN_FRAMES:
		return (*pointer = frames_parse(reader, text));
	case COLUMN_LINES:
		return (*pointer = lines_parse(text));
	default:
		return false;
	}
}

static bool column_read(const struct reader *reader, sqlite3_stmt *statement, int place,
			const struct column *column, union row *row)
{
	void *at = (char *)row + column->offset;
	struct blob *blob = at;
	u64 value;

	switch (sqlite3_column_type(statement, place)) {
	case SQLITE_NULL:
		return column->optional || column->type == COLUMN_BLOB;
	case SQLITE_INTEGER:
		value = sqlite3_column_int64(statement, place);
		if (column->type == COLUMN_REFERENCE)
			return (*(void **)at = object_of(reader, column->target, value));
		if (column->type != COLUMN_NUMBER || value > column->most)
			return false;
		number_set(at, column->size, value);
		return true;
	case SQLITE_TEXT:
		return text_read(reader, column,
				 (const char *)sqlite3_column_text(statement, place) ?: "", at);
	case SQLITE_BLOB:
		if (column->type != COLUMN_BLOB)
			return false;
		blob->bytes = sqlite3_column_blob(statement, place);
		blob->size = sqlite3_column_bytes(statement, place);
		return true;
	default:
		return false;
	}
}

static bool head_take(struct reader *reader, u32 id, const struct recording_row *head)
{
	/* All that the table holds lies before the arrays. */
	memcpy(reader->profile, &head->profile, offsetof(struct profile, processes));
	reader->head = *head;
	return !id && head->profile.folded <= head->slices;
}

static bool cause_take(struct reader *reader, const struct cause *cause)
{
	u32 links = 0;

	for (const struct cause *link = cause; link; link = link->meanwhile)
		links++;
	g_ptr_array_add(reader->objects[TABLE_CAUSES], (gpointer)cause_intern(cause));
	return links <= LONGEST_WAKER_CHAIN;
}

/* Parents and awaiters come earlier, so that following them ends. */
static bool process_take(struct reader *reader, u32 id, struct process_info *row)
{
	struct process_info *process = object_of(reader, TABLE_PROCESSES, id);

	row->index = id;
	if (!process)
		return false;
	*process = *row;
	return (!row->parent || row->parent->index < id) &&
	       (!row->awaiter || row->awaiter->process->index < id);
}

static bool source_take(struct reader *reader, const struct source *source)
{
	if (!source->site ||
	    source->site->line - source->first_line >= g_strv_length(source->lines) ||
	    profile_source(reader->profile, source->site)) {
		g_strfreev(source->lines);
		return false;
	}
	profile_add_source(reader->profile, source->site, source->first_line, source->lines);
	return true;
}

static bool slice_take(struct reader *reader, u32 id, const struct slice *slice)
{
	if (slice->end_ns < profile_slice_start(reader->profile, id))
		return false;
	g_array_append_vals(reader->profile->slices, slice, 1);
	return true;
}

static bool details_take(struct reader *reader, u32 id, const struct details_row *details)
{
	for (enum row_kind kind = 0; kind < ROW_KINDS; kind++)
		if (!unpacker_add(reader->unpacker, kind, id, details->of[kind]))
			return false;
	return true;
}

static bool row_take(struct reader *reader, enum table_id table, u32 id, union row *row)
{
	switch (table) {
	case TABLE_RECORDING:
		return head_take(reader, id, &row->head);
	case TABLE_FRAMES:
		g_ptr_array_add(reader->objects[table], (gpointer)frame_intern(&row->frame));
		return true;
	case TABLE_STACKS:
		g_ptr_array_add(reader->objects[table], (gpointer)row->stack);
		return true;
	case TABLE_CAUSES:
		return cause_take(reader, &row->cause);
	case TABLE_THREADS:
		row->thread.index = id;
		*profile_add_thread(reader->profile) = row->thread;
		return true;
	case TABLE_PROCESSES:
		return process_take(reader, id, &row->process);
	case TABLE_SOURCES:
		return source_take(reader, &row->source);
	case TABLE_NOTICES:
		profile_add_notice(reader->profile, row->notice);
		return true;
	case TABLE_SLICES:
		return slice_take(reader, id, &row->slice);
	default:
		return details_take(reader, id, &row->details);
	}
}

/* The first column of a query's first row, or -1. */
static s64 query_number(const struct reader *reader, const char *sql)
{
	sqlite3_stmt *statement = NULL;
	s64 number = -1;

	if (!sqlite3_prepare_v2(reader->database, sql, -1, &statement, NULL) &&
	    sqlite3_step(statement) == SQLITE_ROW)
		number = sqlite3_column_int64(statement, 0);
	sqlite3_finalize(statement);
	return number;
}

/* How many rows there should be, or -1 if nothing else tells. */
static s64 rows_expected(const struct reader *reader, enum table_id table)
{
	if (table == TABLE_SLICES || table == TABLE_DETAILS)
		return reader->head.slices;
	if (table == TABLE_PROCESSES)
		return reader->profile->processes->len;
	return table == TABLE_RECORDING ? 1 : -1;
}

/* Returns what is wrong, or NULL. */
static char *table_read(struct reader *reader, enum table_id table)
{
	const char *name = recording_tables[table].name;
	g_autoptr(GString) sql = g_string_new("SELECT id");
	s64 id = 0, expected = rows_expected(reader, table);
	sqlite3_stmt *statement = NULL;
	char *wrong = NULL;
	int status;

	for_each_column(column, table)
		g_string_append_printf(sql, ", %s", column->name);
	g_string_append_printf(sql, " FROM %s NOT INDEXED", name);
	if (sqlite3_prepare_v2(reader->database, sql->str, -1, &statement, NULL))
		return g_strdup(sqlite3_errmsg(reader->database));
	for (; (status = sqlite3_step(statement)) == SQLITE_ROW; id++) {
		bool sound = sqlite3_column_int64(statement, 0) == id;
		union row row;
		int place = 0;

		memset(&row, 0, sizeof(row));
		for_each_column(column, table)
			sound = sound && column_read(reader, statement, ++place, column, &row);
		if (!sound || !row_take(reader, table, id, &row))
			break;
	}
	if (status != SQLITE_DONE || (expected >= 0 && id != expected))
		wrong = g_strdup_printf("at row %u of table %s", (u32)id, name);
	sqlite3_finalize(statement);
	return wrong;
}

/* Returns what is wrong, or NULL. */
static char *database_read(struct reader *reader, u8 *bytes, size_t size)
{
	sqlite3 *database = reader->database;
	char *wrong = NULL;
	s64 processes;

	/* A schema can hold programs, as views, virtual tables and generated columns. None may run.
	 */
	sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite3_drop_modules(database, NULL);
	if (sqlite3_deserialize(database, NULL, bytes, size, size, SQLITE_DESERIALIZE_READONLY) ||
	    sqlite3_exec(database, "PRAGMA cell_size_check = ON", NULL, NULL, NULL))
		return g_strdup(sqlite3_errmsg(database));
	for (int i = 0; i < TABLE_COUNT; i++) {
		g_autofree char *sql = g_strdup_printf(
			"SELECT count(*) FROM pragma_table_xinfo('%s') WHERE hidden",
			recording_tables[i].name);

		if (query_number(reader, sql))
			return g_strdup("in its schema");
	}
	/* Threads and processes refer to each other, so the processes start out blank. */
	processes = query_number(reader, "SELECT max(id) + 1 FROM processes");
	if ((u64)processes > size / SMALLEST_ROW)
		return g_strdup("in table processes");
	while (processes--)
		profile_add_process(reader->profile);
	for (int i = 0; i < TABLE_COUNT && !wrong; i++)
		wrong = table_read(reader, i);
	return wrong;
}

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
	struct reader reader = {};
	g_autofree char *wrong = NULL;

	recording_file_replay(bytes, size);
	*why = header_check(bytes, size);
	if (*why)
		return NULL;
	/* Some browsers of databases switch a file to WAL, which cannot be read from memory. */
	bytes[HEADER_READ_VERSION] = bytes[HEADER_WRITE_VERSION] = 1;
	if (sqlite3_open(":memory:", &reader.database))
		g_error("SQLite: %s", sqlite3_errmsg(reader.database));
	reader.profile = profile_new();
	for (int i = TABLE_FRAMES; i <= TABLE_CAUSES; i++)
		reader.objects[i] = g_ptr_array_new();
	reader.objects[TABLE_THREADS] = reader.profile->threads;
	reader.objects[TABLE_PROCESSES] = reader.profile->processes;
	reader.unpacker = unpacker_new(reader.profile, reader.objects[TABLE_CAUSES]);

	wrong = database_read(&reader, bytes, size);
	if (wrong)
		*why = g_strdup_printf("it is damaged (%s)", wrong);
	else if (!reader.head.slices)
		*why = g_strdup("it was cut short in its first second, and holds nothing");
	else if (!reader.head.closed)
		profile_add_notice(
			reader.profile,
			text_interned("The recording was cut short after %s: offcpu was killed, "
				      "could not write, or is still recording.",
				      text_duration(profile_slice_start(reader.profile,
									reader.head.slices))
					      .text));

	unpacker_free(reader.unpacker);
	for (int i = TABLE_FRAMES; i <= TABLE_CAUSES; i++)
		g_ptr_array_unref(reader.objects[i]);
	sqlite3_close(reader.database);
	if (*why)
		g_clear_pointer(&reader.profile, profile_free);
	return reader.profile;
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
