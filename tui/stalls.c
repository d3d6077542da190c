/* Event-loop stalls, worst or newest first. */
#include "analysis/phrases.h"
#include "common/text.h"
#include "tui/table.h"
#include "tui/view.h"

enum {
	START,
	LENGTH,
	ON_CPU,
	RUNQUEUE,
	BLOCKED,
	READY,
	TID,
	THREAD,
	CLASS,
	RESOURCE,
	SITE
};

static const struct column columns[] = {
	[START] = { "AT", COLUMN_MOMENT, 9, 0 },
	[LENGTH] = { "LENGTH ", COLUMN_DURATION, 7, 0 },
	[ON_CPU] = { "CPU", COLUMN_PERCENT, 4, 76 },
	[RUNQUEUE] = { "RUNQ", COLUMN_PERCENT, 4, 100 },
	[BLOCKED] = { "BLOCK", COLUMN_PERCENT, 5, 100 },
	[READY] = { "READY", COLUMN_COUNT, 5, 76 },
	[TID] = { "THREAD", COLUMN_ID, 7, 70 },
	[THREAD] = { "NAME", COLUMN_TEXT, 0, 120 },
	[CLASS] = { "CLASS", COLUMN_TEXT, 0, 0 },
	[RESOURCE] = { "RESOURCE", COLUMN_TEXT, 0, 60 },
	[SITE] = { "SITE", COLUMN_TAIL, 0, 0 },
	{ 0 },
};

static const struct profile *profile;

static void fill(gconstpointer item, struct cell *cells)
{
	const struct stall *stall = &((const struct stall_summary *)item)->stall;
	const struct thread_info *thread = profile->threads->pdata[stall->thread];
	const struct cause *cause = stall->cause;

	cells[START].value = stall->start_ns;
	cells[LENGTH] = (struct cell){ .value = stall->duration_ns,
				       .style = stall->unfinished ? STYLE_ALARM : STYLE_STRONG,
				       .after = stall->unfinished ? "+" : " " };
	for (int state = 0; state < STATE_COUNT; state++)
		cells[ON_CPU + state].value =
			(double)stall->state_ns[state] / MAX(stall->duration_ns, 1);
	cells[READY].value = stall->ready;
	cells[TID].value = thread->tid;
	cells[THREAD].text = thread->name;
	if (!cause)
		return;
	cells[CLASS].text = class_name(cause->class);
	cells[CLASS].style = STYLE_CLASS + cause->class;
	cells[RESOURCE].text = cause->resource;
	cells[SITE].text = cause->site ? site_label(cause->site) : NULL;
}

static u64 identify(gconstpointer item)
{
	const struct stall *stall = &((const struct stall_summary *)item)->stall;

	return stall->start_ns ^ (u64)stall->thread << 48;
}

static const struct table_kind kind = { .columns = columns, .fill = fill, .identify = identify };
static struct table table = { .kind = &kind, .sort = &columns[LENGTH] };

static void load(struct tui *tui)
{
	g_autoptr(GPtrArray) stalls = g_ptr_array_new();

	profile = tui->profile;
	for_each_item(struct stall_summary, stall, tui->analysis->loops.stalls)
		g_ptr_array_add(stalls, stall);
	table_load(&table, stalls, tui->filter.text);
}

static void draw(struct tui *tui, struct pen *pen)
{
	const struct loop_summary *loops = &tui->analysis->loops;
	struct pen sum = pen_take_bottom(pen, loops->stall_count ? 2 : 0);
	const char *empty = "No turn of an event loop stalled in this window.";

	if (!profile->stall_ns)
		empty = "Stalls were not looked for.";
	else if (!loops->count)
		empty = "No thread here runs an event loop of its own.";
	else if (*tui->filter.text)
		empty = "No stall matches the filter; Esc clears it.";
	table_draw(&table, pen, empty);

	pen_repeat(&sum, STYLE_FAINT, "─", COLS);
	pen_newline(&sum);
	pen_print(&sum, STYLE_PLAIN, " %s turn%s over %s took %s of loop time; %s first",
		  text_count(loops->stall_count).text, text_plural(loops->stall_count),
		  text_duration(profile->stall_ns).text,
		  text_percent((double)loops->stalled_ns / MAX(loops->wall_ns, 1)).text,
		  table.sort == &columns[START] ? "newest" : "worst");
	if (loops->stalls->len < loops->stall_count)
		pen_print(&sum, STYLE_PLAIN, "; %s kept", text_count(loops->stalls->len).text);
}

static bool key(struct tui *tui, int key)
{
	const struct stall_summary *chosen;

	if (key != '\n' && key != KEY_RIGHT)
		return table_key(&table, key);
	chosen = table_choose(&table);
	detail_open(tui, chosen ? chosen->finding : NULL);
	return true;
}

static void next_sort(void)
{
	table.sort = &columns[table.sort == &columns[START] ? LENGTH : START];
	table.following = false;
	table.cursor = 0;
}

const struct view stalls_view = {
	.name = "Stalls",
	.hints = "Enter cause|s newest or worst|/ filter|w window|p pause|S save|Tab next view",
	.filters = true,
	.load = load,
	.draw = draw,
	.key = key,
	.next_sort = next_sort,
};
