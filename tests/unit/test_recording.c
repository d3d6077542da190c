#include "profile/recording.h"

#include <errno.h>
#include <math.h>
#include <sqlite3.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "made_up_profile.h"

/* Sees each write to the recording before it is made; returns how much of it to let through. */
static ssize_t (*write_hook)(int fd, size_t size);

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
	ssize_t allowed = write_hook ? write_hook(fd, n) : (ssize_t)n;

	return allowed < 0 ? -1 : syscall(SYS_pwrite64, fd, buf, allowed, offset);
}

static GString *contents(int fd)
{
	GString *bytes = g_string_set_size(g_string_new(NULL), lseek(fd, 0, SEEK_END));

	g_assert_cmpint(pread(fd, bytes->str, bytes->len, 0), ==, bytes->len);
	return bytes;
}

static struct profile *parsed(int fd)
{
	g_autoptr(GString) bytes = contents(fd);
	char *why;
	struct profile *profile = recording_parse((u8 *)bytes->str, bytes->len, &why);

	g_assert_cmpstr(why, ==, NULL);
	return profile;
}

static GString *saved(const struct profile *profile)
{
	int fd = memfd_create("recording", 0);
	GString *bytes;

	g_assert_cmpint(recording_save(profile, fd), ==, 0);
	bytes = contents(fd);
	close(fd);
	return bytes;
}

/* Whole structs are compared, so any field that made_up_profile.h sets must be stored. */
static void assert_same_rows(const struct profile *a, const struct profile *b)
{
	const GArray *left[] = { a->usages, a->tallies, a->turns, a->stalls };
	const GArray *right[] = { b->usages, b->tallies, b->turns, b->stalls };

	g_assert_cmpmem(a->slices->data, b->slices->len * sizeof(struct slice), b->slices->data,
			b->slices->len * sizeof(struct slice));
	for (size_t i = 0; i < G_N_ELEMENTS(left); i++) {
		size_t size = g_array_get_element_size((GArray *)left[i]);

		g_assert_cmpuint(right[i]->len, >, 0);
		g_assert_cmpmem(left[i]->data, profile_first_row(left[i], b->slices->len) * size,
				right[i]->data, right[i]->len * size);
	}
}

static void assert_same(const struct profile *a, const struct profile *b)
{
	g_assert_cmpmem(a, offsetof(struct profile, processes), b,
			offsetof(struct profile, processes));
	g_assert_cmpuint(a->slices->len, ==, b->slices->len);
	assert_same_rows(a, b);
	g_assert_cmpuint(a->processes->len, ==, b->processes->len);
	for_each_pointer(struct process_info, process, b->processes) {
		struct process_info copy;

		memcpy(&copy, process, sizeof(copy));
		copy.parent = copy.parent ? a->processes->pdata[copy.parent->index] : NULL;
		copy.awaiter = copy.awaiter ? a->threads->pdata[copy.awaiter->index] : NULL;
		g_assert_cmpmem(a->processes->pdata[copy.index], sizeof(copy), &copy, sizeof(copy));
	}
	g_assert_cmpuint(a->threads->len, ==, b->threads->len);
	for_each_pointer(struct thread_info, thread, b->threads) {
		struct thread_info copy;

		memcpy(&copy, thread, sizeof(copy));
		copy.process = a->processes->pdata[copy.process->index];
		g_assert_cmpmem(a->threads->pdata[copy.index], sizeof(copy), &copy, sizeof(copy));
	}
	g_assert_cmpuint(a->sources->len, ==, b->sources->len);
	for_each_pointer(struct source, source, a->sources) {
		g_assert_cmpuint(source->first_line, ==,
				 profile_source(b, source->site)->first_line);
		g_assert_cmpstrv(source->lines, profile_source(b, source->site)->lines);
	}
	g_assert_cmpmem(a->notices->pdata, a->notices->len * sizeof(char *), b->notices->pdata,
			b->notices->len * sizeof(char *));
}

static void test_round_trip(gconstpointer keep)
{
	struct made_up made = made_up_new(5, 40, 30);
	struct profile *loaded;
	int fd = memfd_create("recording", 0);

	for (int i = 0; i < 6; i++)
		made_up_second(&made);
	if (keep)
		profile_fold(made.profile, GPOINTER_TO_UINT(keep));
	/* A live view is saved in the middle of a slice. */
	g_array_append_vals(made.profile->usages, &(struct usage){ .slice = 6 }, 1);
	g_assert_cmpint(recording_save(made.profile, fd), ==, 0);
	loaded = parsed(fd);
	assert_same(made.profile, loaded);
	profile_free(loaded);
	made_up_free(&made);
	close(fd);
}

/* Folding what has been written loses nothing, and late news of a process is kept. */
static void test_growing(void)
{
	struct made_up whole = made_up_new(5, 40, 30), folding = made_up_new(5, 40, 30);
	int fd = memfd_create("recording", 0);
	struct recorder *recorder = recorder_new(fd);
	struct profile *loaded;

	for (int i = 0; i < 70; i++) {
		g_assert_cmpint(recorder_write(recorder, folding.profile, false), ==, 0);
		if (i)
			profile_fold(folding.profile, 1);
		made_up_second(&whole);
		made_up_second(&folding);
	}
	g_assert_cmpint(recorder_write(recorder, folding.profile, true), ==, 0);
	recorder_free(recorder);
	loaded = parsed(fd);
	assert_same(whole.profile, loaded);
	profile_free(loaded);
	made_up_free(&whole);
	made_up_free(&folding);
	close(fd);
}

static struct {
	struct made_up made;
	u32 committed, writes;
} run;

static void assert_cut_short(int fd)
{
	struct profile *loaded = parsed(fd);

	g_assert_cmpuint(loaded->slices->len, >=, run.committed);
	assert_same_rows(run.made.profile, loaded);
	g_assert_nonnull(strstr(loaded->notices->pdata[loaded->notices->len - 1], "cut short"));
	profile_free(loaded);
}

/* Returns the first error. */
static int record_with(int fd, int seconds, ssize_t (*hook)(int fd, size_t size))
{
	struct recorder *recorder = recorder_new(fd);
	int error = 0;

	run.made = made_up_new(3, 12, 8);
	for (int i = 0; i < seconds && !error; i++) {
		made_up_second(&run.made);
		error = recorder_write(recorder, run.made.profile, false);
		run.committed = i + !error;
		write_hook = hook;
	}
	write_hook = NULL;
	if (error)
		g_assert_cmpint(recorder_write(recorder, run.made.profile, true), ==, error);
	recorder_free(recorder);
	assert_cut_short(fd);
	made_up_free(&run.made);
	close(fd);
	return error;
}

static ssize_t look_and_tear(int fd, size_t size)
{
	assert_cut_short(fd);
	run.writes++;
	return size > 600 ? size / 2 + 1 : size;
}

/* What is in the file before a write, or halfway through one, is what a kill would leave. */
static void test_killed_anywhere(void)
{
	g_assert_cmpint(record_with(memfd_create("recording", 0), 10, look_and_tear), ==, 0);
	g_assert_cmpuint(run.writes, >, 100);
}

static ssize_t run_out(G_GNUC_UNUSED int fd, size_t size)
{
	errno = ENOSPC;
	return run.writes-- ? (ssize_t)MIN(size, 3000) : -1;
}

/* Overwriting counts too: it takes room on a file system that copies on write. */
static void test_disk_full_anywhere(void)
{
	for (u32 writes = 0; writes < 40; writes++) {
		run.writes = writes;
		g_assert_cmpint(record_with(memfd_create("recording", 0), 50, run_out), ==,
				-ENOSPC);
	}
}

static void assert_refused(GString *bytes, const char *cause)
{
	g_autofree char *why = NULL;

	g_assert_null(recording_parse((u8 *)bytes->str, bytes->len, &why));
	if (!strstr(why, cause))
		g_test_fail_printf("\"%s\" lacks \"%s\"", why, cause);
}

static GString *edited(const GString *bytes, const char *sql)
{
	u8 *copy = memcpy(sqlite3_malloc64(bytes->len), bytes->str, bytes->len);
	sqlite3_int64 size;
	sqlite3 *database;
	GString *result;

	sqlite3_open(":memory:", &database);
	sqlite3_deserialize(database, NULL, copy, bytes->len, bytes->len,
			    SQLITE_DESERIALIZE_RESIZEABLE | SQLITE_DESERIALIZE_FREEONCLOSE);
	g_assert_cmpint(sqlite3_exec(database, sql, NULL, NULL, NULL), ==, SQLITE_OK);
	copy = sqlite3_serialize(database, NULL, &size, SQLITE_SERIALIZE_NOCOPY);
	result = g_string_new_len((char *)copy, size);
	sqlite3_close(database);
	return result;
}

static void test_edited(void)
{
	static const char *const cases[][2] = {
		{ "PRAGMA user_version = 2", "newer" },
		{ "PRAGMA application_id = 7", "another program's" },
		{ "DELETE FROM recording", "table recording" },
		{ "UPDATE recording SET folded = 9", "table recording" },
		{ "UPDATE frames SET kind = 'cobol'", "table frames" },
		{ "DELETE FROM frames WHERE id = 1", "table frames" },
		{ "UPDATE stacks SET frames = '[0,99999]'", "table stacks" },
		{ "UPDATE stacks SET frames = '[0,'", "table stacks" },
		{ "UPDATE causes SET meanwhile = id", "table causes" },
		{ "UPDATE causes SET resource = NULL", "table causes" },
		{ "UPDATE causes SET stack = -1", "table causes" },
		{ "UPDATE threads SET process = 99", "table threads" },
		{ "UPDATE threads SET tid = 'one'", "table threads" },
		{ "DELETE FROM threads WHERE id = 2", "damaged" },
		{ "UPDATE processes SET parent = id", "table processes" },
		{ "UPDATE processes SET awaiter = 0", "table processes" },
		{ "UPDATE processes SET id = 1 << 40 WHERE id = 1", "table processes" },
		{ "UPDATE sources SET first_line = 9999", "table sources" },
		{ "UPDATE sources SET lines = ''", "table sources" },
		{ "UPDATE slices SET end_ns = 1 WHERE id = 1", "table slices" },
		{ "UPDATE slices SET idle_ns = -1", "table slices" },
		{ "DELETE FROM details WHERE id = 2", "table details" },
		{ "UPDATE details SET tallies = substr(tallies, 1, 40)", "table details" },
		{ "UPDATE details SET tallies = usages", "table details" },
		{ "UPDATE details SET turns = x'ffffffff0f789c030000000001'", "table details" },
		{ "DROP TABLE stacks", "no such table" },
		{ "DROP TABLE notices; CREATE VIEW notices AS WITH RECURSIVE n(id) AS "
		  "(SELECT 0 UNION SELECT id + 1 FROM n) SELECT id, 'x' AS text FROM n",
		  "damaged" },
		{ "ALTER TABLE notices DROP text; ALTER TABLE notices ADD text AS (hex(id))",
		  "schema" },
	};
	struct made_up made = made_up_new(3, 12, 8);
	g_autoptr(GString) bytes = NULL;

	for (int i = 0; i < 3; i++)
		made_up_second(&made);
	bytes = saved(made.profile);
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GString) bad = edited(bytes, cases[i][0]);

		assert_refused(bad, cases[i][1]);
	}
	assert_refused(g_string_truncate(bytes, bytes->len - 1), "truncated");
	assert_refused(g_string_truncate(bytes, 50), "truncated");
	assert_refused(g_string_assign(bytes, "{}"), "not a recording");
	assert_refused(g_string_assign(bytes, ""), "empty");
	made_up_free(&made);
}

static void test_impossible_rows(void)
{
	const struct cause *cause = cause_unknown(CLASS_OTHER, "[lost]");
	const struct tally rows[] = {
		{ .cause = cause, .thread = 3 },
		{ .cause = cause, .bucket = G_MAXUINT16 },
		{ .cause = cause, .flags = 1 << 9 },
		{ .cause = cause, .count = NAN },
		{ .cause = cause, .count = INFINITY },
		{ .cause = cause, .total_ns = G_MAXUINT64 },
		{ .cause = cause, .total_ns = UINT64_C(1) << 62 }, /* too much with the others */
	};

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		struct made_up made = made_up_new(3, 12, 8);
		g_autoptr(GString) bytes = NULL;

		made_up_second(&made);
		g_array_append_vals(made.profile->tallies, &rows[i], 1);
		bytes = saved(made.profile);
		assert_refused(bytes, "table details");
		made_up_free(&made);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_data_func("/recording/round-trip", NULL, test_round_trip);
	g_test_add_data_func("/recording/folded", GUINT_TO_POINTER(2), test_round_trip);
	g_test_add_func("/recording/growing", test_growing);
	g_test_add_func("/recording/killed-anywhere", test_killed_anywhere);
	g_test_add_func("/recording/disk-full-anywhere", test_disk_full_anywhere);
	g_test_add_func("/recording/edited", test_edited);
	g_test_add_func("/recording/impossible-rows", test_impossible_rows);
	return g_test_run();
}
