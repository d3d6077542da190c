#include "profile/recording.h"

#include "profile/recording_file.h"
#include "profile/recording_schema.h"
#include "profile/rows.h"

struct recorder {
	struct recording_file *file;
	sqlite3_stmt *puts[TABLE_COUNT], *add_cause_minute, *add_thread_minute;
	GHashTable *ids;	 /* of the frames, stacks and causes that are in the file */
	u32 counts[TABLE_COUNT]; /* of the rows that are */
	u32 folded; /* as at the first write: what is folded later was written before that */
	bool failed;
};

static void row_put(struct recorder *recorder, enum table_id table, u32 id, const void *row);

static sqlite3_stmt *prepare(struct recorder *recorder, const char *sql)
{
	sqlite3_stmt *statement = NULL;

	if (sqlite3_prepare_v2(recording_file_database(recorder->file), sql, -1, &statement, NULL))
		recorder->failed = true;
	return statement;
}

static void run(struct recorder *recorder, sqlite3_stmt *statement)
{
	if (!recorder->failed && sqlite3_step(statement) != SQLITE_DONE)
		recorder->failed = true;
	sqlite3_reset(statement);
}

/* The id of what a column points to. A frame, stack or cause is written when first met. */
static u32 id_of(struct recorder *recorder, enum table_id table, const void *object)
{
	gpointer known;
	u32 id;

	if (table == TABLE_PROCESSES)
		return ((const struct process_info *)object)->index;
	if (table == TABLE_THREADS)
		return ((const struct thread_info *)object)->index;
	if (g_hash_table_lookup_extended(recorder->ids, object, NULL, &known))
		return GPOINTER_TO_UINT(known);
	/* It must come earlier, and be written before the statement for causes is in use. */
	if (table == TABLE_CAUSES && ((const struct cause *)object)->meanwhile)
		id_of(recorder, table, ((const struct cause *)object)->meanwhile);
	id = recorder->counts[table]++;
	g_hash_table_insert(recorder->ids, (gpointer)object, GUINT_TO_POINTER(id));
	row_put(recorder, table, id, table == TABLE_STACKS ? (const void *)&object : object);
	return id;
}

static u64 cause_number(void *recorder, const struct cause *cause)
{
	return id_of(recorder, TABLE_CAUSES, cause);
}

static char *frames_text(struct recorder *recorder, const struct stack *stack)
{
	sqlite3_str *text = sqlite3_str_new(NULL);

	sqlite3_str_appendall(text, "[");
	for (u32 i = 0; i < stack->depth; i++)
		sqlite3_str_appendf(text, i ? ",%u" : "%u",
				    id_of(recorder, TABLE_FRAMES, stack->frames[i]));
	sqlite3_str_appendall(text, "]");
	return sqlite3_str_finish(text);
}

static char *lines_text(char *const *lines)
{
	sqlite3_str *text = sqlite3_str_new(NULL);

	for (; *lines; lines++)
		sqlite3_str_appendf(text, "%s\n", *lines);
	return sqlite3_str_finish(text);
}

static int column_bind(struct recorder *recorder, sqlite3_stmt *statement, int place,
		       const struct column *column, const void *row)
{
	const void *at = (const char *)row + column->offset, *const *pointer = at;
	const struct blob *blob = at;

	switch (column->type) {
	case COLUMN_NUMBER:
		return sqlite3_bind_int64(statement, place, (s64)number_get(at, column->size));
	case COLUMN_NAME:
		return sqlite3_bind_text(statement, place,
					 column->name_of(number_get(at, column->size)), -1, NULL);
	case COLUMN_TEXT:
		return sqlite3_bind_text(statement, place, *pointer, -1, NULL);
	case COLUMN_REFERENCE:
		if (!*pointer)
			return sqlite3_bind_null(statement, place);
		return sqlite3_bind_int64(statement, place,
					  id_of(recorder, column->target, *pointer));
	case COLUMN_FRAMES:
		return sqlite3_bind_text(statement, place, frames_text(recorder, *pointer), -1,
					 sqlite3_free);
	case COLUMN_LINES:
		return sqlite3_bind_text(statement, place, lines_text(*pointer), -1, sqlite3_free);
	default:
		return sqlite3_bind_blob64(statement, place, blob->bytes, blob->size, g_free);
	}
}

static void row_put(struct recorder *recorder, enum table_id table, u32 id, const void *row)
{
	sqlite3_stmt *statement = recorder->puts[table];
	int place = 1;

	sqlite3_bind_int64(statement, place, id);
	for_each_column(column, table)
		if (column_bind(recorder, statement, ++place, column, row))
			recorder->failed = true;
	run(recorder, statement);
	recorder->counts[table] = MAX(recorder->counts[table], id + 1);
}

static void tables_create(struct recorder *recorder)
{
	g_autofree char *schema = recording_schema();

	if (sqlite3_exec(recording_file_database(recorder->file), schema, NULL, NULL, NULL))
		recorder->failed = true;
	for (int i = 0; i < TABLE_COUNT; i++) {
		g_autoptr(GString) sql = g_string_new(NULL);

		g_string_printf(sql, "REPLACE INTO %s VALUES (?", recording_tables[i].name);
		for_each_column(column, i)
			g_string_append(sql, ", ?");
		recorder->puts[i] = prepare(recorder, g_string_append_c(sql, ')')->str);
	}
	recorder->add_cause_minute = prepare(
		recorder, "INSERT INTO cause_minutes VALUES (?, ?, ?7, ?3, ?4, ?5, ?6) "
			  "ON CONFLICT DO UPDATE SET count = count + ?7, total_ns = total_ns + ?3, "
			  "max_ns = max(max_ns, ?4), stalls = stalls + ?5, "
			  "stalled_ns = stalled_ns + ?6");
	recorder->add_thread_minute =
		prepare(recorder, "INSERT INTO thread_minutes VALUES (?, ?, ?, ?, ?, ?, ?) "
				  "ON CONFLICT DO UPDATE SET wall_ns = wall_ns + ?3, "
				  "on_cpu_ns = on_cpu_ns + ?4, runqueue_ns = runqueue_ns + ?5, "
				  "blocked_ns = blocked_ns + ?6, waits = waits + ?7");
}

static void run_with(struct recorder *recorder, sqlite3_stmt *statement, const s64 *values,
		     int count)
{
	for (int i = 0; i < count; i++)
		sqlite3_bind_int64(statement, i + 1, values[i]);
	run(recorder, statement);
}

static void threads_sum_up(struct recorder *recorder, const struct profile *profile, u32 slice,
			   s64 minute)
{
	for_each_row(struct usage, usage, profile->usages, slice, slice + 1) {
		const s64 *state_ns = usage->totals.state_ns;
		s64 values[] = { minute,
				 usage->thread,
				 usage->totals.wall_ns,
				 state_ns[STATE_ON_CPU],
				 state_ns[STATE_RUNQUEUE],
				 state_ns[STATE_BLOCKED],
				 usage->totals.waits };

		run_with(recorder, recorder->add_thread_minute, values, G_N_ELEMENTS(values));
	}
}

static void cause_sum_up(struct recorder *recorder, const struct tally *sum, s64 minute)
{
	s64 values[] = { minute,	cause_number(recorder, sum->cause),
			 sum->total_ns, sum->max_ns,
			 sum->stalls,	sum->stalled_ns };

	sqlite3_bind_double(recorder->add_cause_minute, G_N_ELEMENTS(values) + 1, sum->count);
	run_with(recorder, recorder->add_cause_minute, values, G_N_ELEMENTS(values));
}

/* The statement adds to what is there, so neighbours are summed first only for speed. */
static void causes_sum_up(struct recorder *recorder, const struct profile *profile, u32 slice,
			  s64 minute)
{
	struct tally sum = { 0 };

	for_each_row(struct tally, tally, profile->tallies, slice, slice + 1) {
		struct tally row = *tally;

		if (row.flags & TALLY_UNFINISHED)
			row.count = row.stalls = 0;
		if (row.cause == sum.cause) {
			rows_add_tally(&sum, &row);
			continue;
		}
		if (sum.cause)
			cause_sum_up(recorder, &sum, minute);
		sum = row;
	}
	if (sum.cause)
		cause_sum_up(recorder, &sum, minute);
}

static void slice_put(struct recorder *recorder, const struct profile *profile, u32 slice)
{
	s64 minute = profile_slice_start(profile, slice) / (60 * NS_PER_S);
	struct details_row details;

	for (enum row_kind kind = 0; kind < ROW_KINDS; kind++)
		details.of[kind] = rows_pack(profile, kind, slice, cause_number, recorder);
	row_put(recorder, TABLE_DETAILS, slice, &details);
	row_put(recorder, TABLE_SLICES, slice,
		&g_array_index(profile->slices, struct slice, slice));
	threads_sum_up(recorder, profile, slice, minute);
	causes_sum_up(recorder, profile, slice, minute);
}

struct recorder *recorder_new(int fd)
{
	struct recorder *recorder = g_new0(struct recorder, 1);

	recorder->file = recording_file_new(fd);
	recorder->ids = g_hash_table_new(NULL, NULL);
	return recorder;
}

int recorder_write(struct recorder *recorder, const struct profile *profile, bool last)
{
	u32 *counts = recorder->counts, first = counts[TABLE_SLICES];
	struct recording_row head = { *profile, profile->slices->len, last };
	int error;

	if (recorder->failed ||
	    sqlite3_exec(recording_file_database(recorder->file), "BEGIN", NULL, NULL, NULL))
		return recording_file_commit(recorder->file, false);
	if (!counts[TABLE_RECORDING]) {
		tables_create(recorder);
		recorder->folded = profile->folded;
	}
	head.profile.folded = recorder->folded;
	row_put(recorder, TABLE_RECORDING, 0, &head);
	for_each_pointer(struct process_info, process, profile->processes)
		if (process->index >= counts[TABLE_PROCESSES] || process->changed + 1 >= first)
			row_put(recorder, TABLE_PROCESSES, process->index, process);
	for_each_pointer(struct thread_info, thread, profile->threads)
		if (thread->index >= counts[TABLE_THREADS] || thread->changed + 1 >= first)
			row_put(recorder, TABLE_THREADS, thread->index, thread);
	for (u32 i = counts[TABLE_SOURCES]; i < profile->sources->len; i++)
		row_put(recorder, TABLE_SOURCES, i, profile->sources->pdata[i]);
	for (u32 i = counts[TABLE_NOTICES]; i < profile->notices->len; i++)
		row_put(recorder, TABLE_NOTICES, i, &profile->notices->pdata[i]);
	for (u32 i = first; i < profile->slices->len; i++)
		slice_put(recorder, profile, i);
	error = recording_file_commit(recorder->file, !recorder->failed);
	recorder->failed = error;
	return error;
}

void recorder_free(struct recorder *recorder)
{
	for (int i = 0; i < TABLE_COUNT; i++)
		sqlite3_finalize(recorder->puts[i]);
	sqlite3_finalize(recorder->add_cause_minute);
	sqlite3_finalize(recorder->add_thread_minute);
	recording_file_free(recorder->file);
	g_hash_table_unref(recorder->ids);
	g_free(recorder);
}

int recording_save(const struct profile *profile, int fd)
{
	struct recorder *recorder = recorder_new(fd);
	int error = recorder_write(recorder, profile, true);

	recorder_free(recorder);
	return error;
}
