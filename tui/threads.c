/* Processes, with their threads under them. Choosing one narrows every other view to it. */
#include "analysis/phrases.h"
#include "tui/table.h"
#include "tui/view.h"

/* A process or a thread. A process of one thread is a single row. */
struct member {
	const struct process_info *process;
	const struct thread_info *thread; /* NULL for a process */
	struct totals totals;
	u64 idle_ns;
	bool nested;
	const struct portion *worst; /* or NULL */
	GPtrArray *threads;
};

enum {
	ID,
	NAME,
	WALL,
	ON_CPU,
	RUNQUEUE,
	BLOCKED,
	IDLE,
	WAITS,
	PREEMPTED,
	CLASS,
	RESOURCE,
	SITE
};

static const struct column columns[] = {
	[ID] = { "ID", COLUMN_ID, 7, 0 },
	[NAME] = { "NAME", COLUMN_TEXT, 0, 0 },
	[WALL] = { "WALL", COLUMN_DURATION, 7, 76 },
	[ON_CPU] = { "CPU", COLUMN_PERCENT, 4, 0 },
	[RUNQUEUE] = { "RUNQ", COLUMN_PERCENT, 4, 0 },
	[BLOCKED] = { "BLOCK", COLUMN_PERCENT, 5, 0 },
	[IDLE] = { "IDLE", COLUMN_PERCENT, 4, 50 },
	[WAITS] = { "WAITS", COLUMN_COUNT, 9, 100 },
	[PREEMPTED] = { "PREEMPTED", COLUMN_COUNT, 9, 140 },
	[CLASS] = { "MOSTLY", COLUMN_TEXT, 0, 60 },
	[RESOURCE] = { "RESOURCE", COLUMN_TEXT, 0, 110 },
	[SITE] = { "SITE", COLUMN_TAIL, 0, 76 },
	{ 0 },
};

static GPtrArray *processes;

static void fill(gconstpointer item, struct cell *cells)
{
	const struct member *member = item;
	const struct totals *totals = &member->totals;
	const struct cause *cause = member->worst ? member->worst->cause : NULL;
	double wall_ns = MAX(totals->wall_ns, 1);

	cells[ID].value = member->thread ? member->thread->tid : member->process->pid;
	cells[NAME].text = member->thread ? member->thread->name : member->process->name;
	cells[NAME].style = member->thread || member->nested ? STYLE_PLAIN : STYLE_STRONG;
	cells[WALL].value = MAX(totals->wall_ns, 0);
	cells[ON_CPU].value = totals->state_ns[STATE_ON_CPU] / wall_ns;
	cells[RUNQUEUE].value = totals->state_ns[STATE_RUNQUEUE] / wall_ns;
	cells[BLOCKED].value = (totals->state_ns[STATE_BLOCKED] - (s64)member->idle_ns) / wall_ns;
	cells[IDLE].value = member->idle_ns / wall_ns;
	cells[WAITS].value = totals->waits;
	cells[PREEMPTED].value = totals->preemptions;
	for (int i = ON_CPU; i <= IDLE; i++)
		cells[i].style = cells[i].value < 0.005 ? STYLE_FAINT : STYLE_PLAIN;
	if (!cause)
		return;
	cells[CLASS].text = class_name(cause->class);
	cells[CLASS].style = STYLE_CLASS + cause->class;
	cells[RESOURCE].text = cause->resource;
	cells[SITE].text = cause->site ? site_label(cause->site) : NULL;
}

static u64 identify(gconstpointer item)
{
	const struct member *member = item;

	return (uintptr_t)member->thread ?: (uintptr_t)member->process;
}

static const GPtrArray *children(gconstpointer item, guint *count)
{
	const GPtrArray *threads = ((const struct member *)item)->threads;

	*count = threads && threads->len > 1 ? threads->len : 0;
	return threads;
}

static bool command_matches(gconstpointer item, const char *filter)
{
	const struct member *member = item;

	return !member->thread && filter_matches(filter, member->process->command);
}

static const struct table_kind kind = { columns, fill, identify, children, command_matches, NAME };
static struct table table = { .kind = &kind };

static void member_free(gpointer item)
{
	struct member *member = item;

	if (member->threads)
		g_ptr_array_unref(member->threads);
	g_free(member);
}

static void member_add(struct member *member, const struct thread_summary *thread)
{
	totals_add(&member->totals, &thread->totals);
	member->idle_ns += thread->idle_ns;
	member->nested = thread->nested;
	for_each_pointer(const struct portion, portion, thread->portions)
		if (portion->finding && !portion->idle_reason &&
		    (!member->worst || portion->total_ns > member->worst->total_ns))
			member->worst = portion;
}

static s64 held_up_ns(const struct member *member)
{
	return member->totals.wall_ns - member->totals.state_ns[STATE_ON_CPU] - member->idle_ns;
}

static int most_held_up_first(gconstpointer left, gconstpointer right)
{
	const struct member *a = *(struct member *const *)left, *b = *(struct member *const *)right;

	if (a->nested != b->nested)
		return a->nested - b->nested;
	return COMPARE_DOWN(held_up_ns(a), held_up_ns(b));
}

static void load(struct tui *tui)
{
	g_autoptr(GHashTable) by_info = g_hash_table_new(NULL, NULL);

	g_clear_pointer(&processes, g_ptr_array_unref);
	processes = g_ptr_array_new_with_free_func(member_free);
	for_each_pointer(const struct thread_summary, summary, tui->analysis->threads) {
		const struct process_info *info = summary->info->process;
		struct member *process = g_hash_table_lookup(by_info, info);
		struct member *thread = g_new0(struct member, 1);

		if (!process) {
			process = g_new0(struct member, 1);
			process->process = info;
			process->threads = g_ptr_array_new_with_free_func(member_free);
			g_hash_table_insert(by_info, (gpointer)info, process);
			g_ptr_array_add(processes, process);
		}
		thread->process = info;
		thread->thread = summary->info;
		member_add(thread, summary);
		member_add(process, summary);
		g_ptr_array_add(process->threads, thread);
	}
	g_ptr_array_sort(processes, most_held_up_first);
	for_each_pointer(struct member, process, processes)
		g_ptr_array_sort(process->threads, most_held_up_first);
	table_load(&table, processes, tui->filter.text);
}

static void draw(struct tui *tui, struct pen *pen)
{
	const struct member *current = table_current(&table);
	struct pen command = pen_take_bottom(pen, 2);

	table_draw(&table, pen,
		   *tui->filter.text ? "No thread matches the filter; Esc clears it."
				     : "No thread was alive in this window.");
	if (!current)
		return;
	pen_repeat(&command, STYLE_FAINT, "─", COLS);
	pen_newline(&command);
	pen_print(&command, STYLE_PLAIN, " %s", current->process->command);
}

static bool key(struct tui *tui, int key)
{
	const struct member *chosen;

	if (key != '\n')
		return table_key(&table, key);
	chosen = table_choose(&table);
	if (chosen) {
		tui->thread = chosen->thread;
		tui->process = chosen->thread ? NULL : chosen->process;
		tui_show_tab(tui, &causes_view);
	}
	return true;
}

static void next_sort(void)
{
	table_next_sort(&table);
}

const struct view threads_view = {
	.name = "Threads",
	.hints = "Enter only this|Esc all|/ filter|s sort|w window|p pause|S save|Tab next view",
	.unfocused = true,
	.filters = true,
	.load = load,
	.draw = draw,
	.key = key,
	.next_sort = next_sort,
};
