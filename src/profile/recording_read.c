#include "profile/recording_read.h"

#include <sqlite3.h>
#include <stdlib.h>

#include "common/text.h"
#include "profile/recording_schema.h"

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

struct profile *recording_read(u8 *bytes, size_t size, char **why)
{
	struct reader reader = {};
	g_autofree char *wrong = NULL;

	if (sqlite3_open(":memory:", &reader.database))
		g_error("SQLite: %s", sqlite3_errmsg(reader.database));
	reader.profile = profile_new();
	for (int i = TABLE_FRAMES; i <= TABLE_CAUSES; i++)
		reader.objects[i] = g_ptr_array_new();
	reader.objects[TABLE_THREADS] = reader.profile->threads;
	reader.objects[TABLE_PROCESSES] = reader.profile->processes;
	reader.unpacker = unpacker_new(reader.profile, reader.objects[TABLE_CAUSES]);

	wrong = database_read(&reader, bytes, size);
	*why = NULL;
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
