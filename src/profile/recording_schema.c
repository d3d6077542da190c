#include "profile/recording_schema.h"

#define YEAR_9000_US (7030 * 365 * G_TIME_SPAN_DAY)

#define FIELD(column, kind, field) \
	.name = column, .type = kind, .offset = offsetof(ROW, field), .size = sizeof((ROW){}.field)

/* clang-format off */
#define NUMBER(column, field, limit) { FIELD(column, COLUMN_NUMBER, field), .most = limit }
#define NAME(column, field, namer, count) \
	{ FIELD(column, COLUMN_NAME, field), .name_of = namer, .most = (count) - 1 }
#define TEXT(column, field, need) { FIELD(column, COLUMN_TEXT, field), .optional = need }
#define REFERENCE(column, field, table, need) \
	{ FIELD(column, COLUMN_REFERENCE, field), .target = table, .optional = need }
#define OTHER(column, field, kind) { FIELD(column, kind, field) }
/* clang-format on */
#define FLAG(column, field) NUMBER(column, field, 1)
#define SMALL(column, field) NUMBER(column, field, G_MAXINT32)
#define LARGE(column, field) NUMBER(column, field, RECORDING_MOST)

enum {
	REQUIRED,
	OPTIONAL
};

static const char *idleness_name(unsigned int idleness)
{
	static const char *const names[IDLENESS_COUNT] = {
		[IDLE_NEVER] = "never",	      [IDLE_ALWAYS] = "always",
		[IDLE_PARKED] = "parked",     [IDLE_JOINING] = "joining",
		[IDLE_LAUNCHER] = "launcher", [IDLE_RUNTIME] = "runtime",
	};

	return names[idleness];
}

static const char *loop_name(unsigned int loop)
{
	static const char *const names[] = {
		[LOOP_NONE] = "none",
		[LOOP_OWN] = "own",
		[LOOP_SHARED] = "shared",
	};

	return names[loop];
}

#define ROW struct recording_row
static const struct column recording_columns[] = {
	TEXT("target", profile.target, REQUIRED),
	TEXT("host", profile.host, OPTIONAL),
	TEXT("kernel", profile.kernel, OPTIONAL),
	NUMBER("started_at_us", profile.started_at, YEAR_9000_US),
	SMALL("cpus", profile.cpus),
	LARGE("stall_ns", profile.stall_ns),
	FLAG("whole_machine", profile.whole_machine),
	FLAG("complete", profile.complete),
	SMALL("folded", profile.folded),
	SMALL("slices", slices),
	FLAG("closed", closed),
	{},
};
#undef ROW

#define ROW struct frame
static const struct column frame_columns[] = {
	TEXT("function", function, OPTIONAL),
	TEXT("file", file, OPTIONAL),
	NUMBER("line", line, G_MAXUINT32),
	TEXT("module", module, OPTIONAL),
	NUMBER("address", offset, G_MAXUINT64),
	NAME("kind", kind, frame_kind_name, FRAME_KINDS),
	NAME("role", role, frame_role_name, FRAME_ROLES),
	FLAG("inlined", inlined),
	FLAG("approximate", approximate),
	{},
};
#undef ROW

static const struct column stack_columns[] = { { .name = "frames", .type = COLUMN_FRAMES }, {} };

#define ROW struct cause
static const struct column cause_columns[] = {
	NAME("class", class, class_name, CLASS_COUNT),
	TEXT("call", call, OPTIONAL),
	TEXT("action", action, REQUIRED),
	TEXT("resource", resource, REQUIRED),
	TEXT("resource_group", group, REQUIRED),
	REFERENCE("site", site, TABLE_FRAMES, OPTIONAL),
	REFERENCE("stack", stack, TABLE_STACKS, REQUIRED),
	NAME("idleness", idleness, idleness_name, IDLENESS_COUNT),
	TEXT("reason", reason, OPTIONAL),
	NAME("waker_kind", waker_kind, waker_kind_name, WAKER_KINDS),
	TEXT("waker", waker, OPTIONAL),
	REFERENCE("meanwhile", meanwhile, TABLE_CAUSES, OPTIONAL),
	FLAG("in_turn", in_turn),
	FLAG("asynchronous", asynchronous),
	{},
};
#undef ROW

#define ROW struct thread_info
static const struct column thread_columns[] = {
	SMALL("tid", tid),
	REFERENCE("process", process, TABLE_PROCESSES, REQUIRED),
	TEXT("name", name, REQUIRED),
	TEXT("affinity", affinity, OPTIONAL),
	SMALL("cpus_allowed", cpus_allowed),
	SMALL("lives", lives),
	NAME("loop", loop, loop_name, LOOP_SHARED + 1),
	SMALL("changed", changed),
	{},
};
#undef ROW

#define ROW struct process_info
static const struct column process_columns[] = {
	SMALL("pid", pid),
	REFERENCE("parent", parent, TABLE_PROCESSES, OPTIONAL),
	TEXT("name", name, REQUIRED),
	TEXT("command", command, REQUIRED),
	TEXT("runtime", runtime, OPTIONAL),
	TEXT("service", service, OPTIONAL),
	LARGE("awaited_ns", awaited_ns),
	REFERENCE("awaited_by", awaited_by, TABLE_CAUSES, OPTIONAL),
	REFERENCE("awaiter", awaiter, TABLE_THREADS, OPTIONAL),
	SMALL("changed", changed),
	{},
};
#undef ROW

#define ROW struct source
static const struct column source_columns[] = {
	REFERENCE("site", site, TABLE_FRAMES, REQUIRED),
	NUMBER("first_line", first_line, G_MAXUINT32),
	OTHER("lines", lines, COLUMN_LINES),
	{},
};
#undef ROW

static const struct column notice_columns[] = { { .name = "text", .type = COLUMN_TEXT }, {} };

#define ROW struct slice
static const struct column slice_columns[] = {
	LARGE("end_ns", end_ns),
	LARGE("on_cpu_ns", class_ns[CLASS_ON_CPU]),
	LARGE("network_ns", class_ns[CLASS_NETWORK]),
	LARGE("child_ns", class_ns[CLASS_CHILD]),
	LARGE("pipe_ns", class_ns[CLASS_PIPE]),
	LARGE("file_ns", class_ns[CLASS_FILE]),
	LARGE("runqueue_ns", class_ns[CLASS_RUNQUEUE]),
	LARGE("throttled_ns", class_ns[CLASS_THROTTLED]),
	LARGE("lock_ns", class_ns[CLASS_LOCK]),
	LARGE("sleep_ns", class_ns[CLASS_SLEEP]),
	LARGE("memory_ns", class_ns[CLASS_MEMORY]),
	LARGE("stopped_ns", class_ns[CLASS_STOPPED]),
	LARGE("other_ns", class_ns[CLASS_OTHER]),
	LARGE("idle_ns", idle_ns),
	LARGE("asynchronous_ns", asynchronous_ns),
	SMALL("stalls", stalls),
	LARGE("stalled_ns", stalled_ns),
	LARGE("worst_stall_ns", worst_stall_ns),
	LARGE("lost_events", quality.lost_events),
	LARGE("gaps", quality.gaps),
	LARGE("threshold_ns", quality.threshold_ns),
	LARGE("own_cpu_ns", quality.own_cpu_ns),
	{},
};
#undef ROW

#define ROW struct details_row
static const struct column details_columns[] = {
	OTHER("usages", of[ROWS_USAGES], COLUMN_BLOB),
	OTHER("tallies", of[ROWS_TALLIES], COLUMN_BLOB),
	OTHER("turns", of[ROWS_TURNS], COLUMN_BLOB),
	OTHER("stalls", of[ROWS_STALLS], COLUMN_BLOB),
	{},
};

const struct table recording_tables[TABLE_COUNT] = {
	[TABLE_RECORDING] = { "recording", recording_columns },
	[TABLE_FRAMES] = { "frames", frame_columns },
	[TABLE_STACKS] = { "stacks", stack_columns },
	[TABLE_CAUSES] = { "causes", cause_columns },
	[TABLE_THREADS] = { "threads", thread_columns },
	[TABLE_PROCESSES] = { "processes", process_columns },
	[TABLE_SOURCES] = { "sources", source_columns },
	[TABLE_NOTICES] = { "notices", notice_columns },
	[TABLE_SLICES] = { "slices", slice_columns },
	[TABLE_DETAILS] = { "details", details_columns },
};

/* For people with SQL, who cannot see into `details`. offcpu never reads these. */
static const char summaries[] =
	"CREATE TABLE cause_minutes (minute INTEGER, cause INTEGER REFERENCES causes, count REAL, "
	"total_ns INTEGER, max_ns INTEGER, stalls INTEGER, stalled_ns INTEGER, "
	"PRIMARY KEY (minute, cause)) WITHOUT ROWID;"
	"CREATE TABLE thread_minutes (minute INTEGER, thread INTEGER REFERENCES threads, "
	"wall_ns INTEGER, on_cpu_ns INTEGER, runqueue_ns INTEGER, blocked_ns INTEGER, "
	"waits INTEGER, PRIMARY KEY (minute, thread)) WITHOUT ROWID;"
	"CREATE VIEW waits AS SELECT minute, cause, class, resource, function, file, line, "
	"idleness, asynchronous, count, total_ns, max_ns, stalls, stalled_ns, stack "
	"FROM cause_minutes JOIN causes ON causes.id = cause LEFT JOIN frames ON frames.id = site;"
	"CREATE VIEW stack_frames AS SELECT stacks.id AS stack, key AS depth, frames.* "
	"FROM stacks, json_each(stacks.frames) JOIN frames ON frames.id = value;";

char *recording_schema(void)
{
	static const char *const types[] = {
		[COLUMN_NUMBER] = "INTEGER",	[COLUMN_NAME] = "TEXT",	  [COLUMN_TEXT] = "TEXT",
		[COLUMN_REFERENCE] = "INTEGER", [COLUMN_FRAMES] = "TEXT", [COLUMN_LINES] = "TEXT",
		[COLUMN_BLOB] = "BLOB",
	};
	GString *sql = g_string_new(NULL);

	g_string_printf(sql, "PRAGMA application_id = %d; PRAGMA user_version = %d;",
			RECORDING_APPLICATION_ID, RECORDING_VERSION);
	for (int i = 0; i < TABLE_COUNT; i++) {
		g_string_append_printf(sql, "CREATE TABLE %s (id INTEGER PRIMARY KEY",
				       recording_tables[i].name);
		for_each_column(column, i) {
			g_string_append_printf(sql, ", %s %s", column->name, types[column->type]);
			if (column->type == COLUMN_REFERENCE)
				g_string_append_printf(sql, " REFERENCES %s",
						       recording_tables[column->target].name);
		}
		g_string_append(sql, ");");
	}
	return g_string_free(g_string_append(sql, summaries), FALSE);
}
