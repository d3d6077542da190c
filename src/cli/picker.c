#include "cli/picker.h"

#include "capture/candidates.h"
#include "common/clock.h"
#include "tui/table.h"

#define REFRESH_NS (2 * NS_PER_S)

enum {
	PID,
	USER,
	PORTS,
	THREADS,
	ON_CPU,
	RUNQUEUE,
	WAKES,
	COMMAND
};

static const struct column columns[] = {
	[PID] = { "PID", COLUMN_ID, 7, 0 },
	[USER] = { "USER", COLUMN_TEXT, 8, 60 },
	[PORTS] = { "PORTS", COLUMN_TEXT, 0, 0 },
	[THREADS] = { "THR", COLUMN_COUNT, 5, 70 },
	[ON_CPU] = { "CPU", COLUMN_PERCENT, 5, 0 },
	[RUNQUEUE] = { "RUNQ", COLUMN_PERCENT, 5, 70 },
	[WAKES] = { "WAKES/S", COLUMN_RATE, 7, 50 },
	[COMMAND] = { "COMMAND", COLUMN_TEXT, 0, 0 },
	{ 0 },
};

static void fill(gconstpointer item, struct cell *cells)
{
	const struct candidate *process = item;

	cells[PID].value = process->pid;
	cells[USER].text = process->user;
	cells[PORTS] = (struct cell){ .text = process->ports, .style = STYLE_HEADING };
	cells[THREADS].value = process->threads;
	cells[ON_CPU].value = process->rates[ACTIVITY_ON_CPU] / NS_PER_S;
	cells[RUNQUEUE].value = process->rates[ACTIVITY_RUNQUEUE] / NS_PER_S;
	cells[WAKES].value = process->rates[ACTIVITY_WAKES];
	cells[COMMAND].text = process->command;
}

static u64 identify(gconstpointer item)
{
	return ((const struct candidate *)item)->pid;
}

static void draw(struct table *table, const struct prompt *filter)
{
	struct pen pen = pen_screen(), footer = pen_take_bottom(&pen, 1);

	erase();
	pen_field(&pen, STYLE_BAND, COLS, FIT_LEFT, " offcpu · which process is slow?");
	pen_newline(&pen);
	pen_put(&pen, STYLE_FAINT,
		table->sort ? " " : " Servers come first, then the most active. ");
	if (*filter->text)
		pen_print(&pen, STYLE_BADGE, " /%s ", filter->text);
	pen_take_top(&pen, 2);
	pen.x = 0;
	table_draw(table, &pen, "No process matches the filter; Esc clears it.");
	if (filter->label)
		prompt_draw(filter, &footer);
	else
		hints_draw(&footer, "Enter attach|↑↓ choose|/ filter|s sort", "q quit", "");
	refresh();
}

/* Returns the pid chosen, 0 to leave, or -1 to go on. */
static pid_t take_key(struct table *table, struct prompt *filter, int key)
{
	const struct candidate *current = table_current(table);

	if (prompt_key(filter, key) || table_key(table, key))
		return -1;
	if (key == '\n' && current)
		return current->pid;
	if (key == '/')
		filter->label = "Filter";
	if (key == KEY_ESCAPE)
		filter->text[0] = '\0';
	if (key == 's')
		table_next_sort(table);
	return key == 'q' || key == KEY_F(10) ? 0 : -1;
}

pid_t pick_process(void)
{
	static const struct table_kind kind = { .columns = columns,
						.fill = fill,
						.identify = identify };
	g_autoptr(GPtrArray) processes = NULL;
	struct table table = { .kind = &kind };
	struct prompt filter = { 0 };
	pid_t chosen = -1;
	u64 due = 0;

	while (chosen < 0 && !terminal_should_leave()) {
		int key;

		if (clock_now() >= due) {
			g_autoptr(GPtrArray) earlier = processes;

			processes = candidates_list(earlier);
			due = clock_now() + REFRESH_NS;
		}
		table_load(&table, processes, filter.text);
		draw(&table, &filter);
		key = terminal_key();
		if (key == ERR)
			terminal_wait(MAX((s64)(due - clock_now()), 0) / NS_PER_MS + 1);
		else
			chosen = take_key(&table, &filter, key);
	}
	g_clear_pointer(&table.rows, g_array_unref);
	return MAX(chosen, 0);
}
