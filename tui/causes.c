/* The first view: the ranked root causes, over a preview of the one under the cursor. */
#include <math.h>

#include "analysis/phrases.h"
#include "tui/table.h"
#include "tui/view.h"

#define PREVIEW_LINES 4
#define FOLDED_CHILDREN 2
#define FOLDED_SHARE 0.05

enum {
	CLASS,
	SHARE,
	TOTAL,
	COUNT,
	RATE,
	P50,
	P99,
	MAXIMUM,
	THREADS,
	RESOURCE,
	SITE,
	FUNCTION
};

static const struct column columns[] = {
	[CLASS] = { "CLASS", COLUMN_TEXT, 0, 0 },
	[SHARE] = { "SHARE", COLUMN_PERCENT, 5, 0 },
	[TOTAL] = { "TOTAL", COLUMN_DURATION, 7, 100 },
	[COUNT] = { "WAITS", COLUMN_COUNT, 9, 120 },
	[RATE] = { "RATE", COLUMN_RATE, 6, 76 },
	[P50] = { "P50", COLUMN_DURATION, 6, 70 },
	[P99] = { "P99", COLUMN_DURATION, 6, 56 },
	[MAXIMUM] = { "MAX ", COLUMN_DURATION, 7, 62 },
	[THREADS] = { "THREADS", COLUMN_COUNT, 7, 140 },
	[RESOURCE] = { "RESOURCE", COLUMN_TEXT, 0, 0 },
	[SITE] = { "SITE", COLUMN_TAIL, 0, 0 },
	[FUNCTION] = { "FUNCTION", COLUMN_TEXT, 0, 160 },
	{ 0 },
};

static double window_seconds;
static bool all_children;

static void fill(gconstpointer item, struct cell *cells)
{
	const struct finding *finding = item;
	const struct cause *cause = finding->cause;
	bool waits = cause->class != CLASS_ON_CPU;

	cells[CLASS] = (struct cell){ .text = class_name(cause->class),
				      .style = STYLE_CLASS + cause->class,
				      .before = finding->idle_reason  ? "idle "
						: cause->asynchronous ? "async "
								      : NULL };
	cells[SHARE] = (struct cell){ .value = finding->share,
				      .style = finding->significant ? STYLE_STRONG : STYLE_PLAIN,
				      .before = finding->estimated ? "~" : NULL };
	cells[TOTAL].value = finding->total_ns;
	cells[COUNT].value = waits ? finding->count : NAN;
	cells[RATE].value = waits ? finding->count / window_seconds : NAN;
	cells[RATE].after = waits ? "/s" : NULL;
	cells[P50].value = finding->p50_ns ? (double)finding->p50_ns : NAN;
	cells[P99].value = finding->p99_ns ? (double)finding->p99_ns : NAN;
	cells[MAXIMUM] =
		(struct cell){ .value = waits && finding->max_ns ? (double)finding->max_ns : NAN,
			       .after = finding->ongoing ? "+" : " " };
	cells[THREADS].value = finding->thread_count;
	cells[RESOURCE].text = cause->resource;
	if (cause->site) {
		cells[SITE] = (struct cell){ .text = site_label(cause->site), .style = STYLE_SITE };
		cells[FUNCTION].text = frame_name(cause->site);
	}
	for (int i = 0; finding->idle_reason && columns[i].title; i++)
		cells[i].style = STYLE_FAINT;
}

static u64 identify(gconstpointer item)
{
	return ((const struct finding *)item)->identity;
}

/* What the children of one cause did must not push the next cause off the screen. */
static const GPtrArray *children(gconstpointer item, guint *count)
{
	const GPtrArray *under = ((const struct finding *)item)->under;

	*count = all_children ? under->len : MIN(under->len, FOLDED_CHILDREN);
	while (!all_children && *count &&
	       ((const struct finding *)under->pdata[*count - 1])->share < FOLDED_SHARE)
		--*count;
	return under;
}

static bool stack_matches(gconstpointer item, const char *filter)
{
	const struct stack *stack = ((const struct finding *)item)->cause->stack;

	for (u32 i = 0; i < stack->depth; i++)
		if (!frame_is_folded(stack->frames[i]) &&
		    filter_matches(filter, stack->frames[i]->function))
			return true;
	return false;
}

static const struct table_kind kind = { columns, fill, identify, children, stack_matches, CLASS };
static struct table table = { .kind = &kind };

static void load(struct tui *tui)
{
	g_autoptr(GPtrArray) findings = g_ptr_array_new();

	window_seconds = (double)MAX(tui->analysis->window_ns, 1) / NS_PER_S;
	g_ptr_array_extend(findings, tui->analysis->findings, NULL, NULL);
	if (tui->show_idle)
		g_ptr_array_extend(findings, tui->analysis->idle, NULL, NULL);
	all_children = tui->unfolded || *tui->filter.text;
	table_load(&table, findings, tui->filter.text);
}

static void draw(struct tui *tui, struct pen *pen)
{
	const struct finding *current = table_current(&table);
	int height = pen_height(pen);
	const char *empty = "Nothing waited in this window.";

	if (*tui->filter.text)
		empty = "No cause matches the filter; Esc clears it.";
	else if (tui->analysis->idle->len)
		empty = "Every wait in this window is idle; i shows them.";
	if (current && height > 2 * PREVIEW_LINES) {
		bool has_room = height > PREVIEW_LINES + 1 + MIN((int)table.rows->len, 9);
		struct pen preview = pen_take_bottom(
			pen, LINES >= TALL_SCREEN ? height * 2 / 3 : PREVIEW_LINES + has_room);

		detail_preview(tui, &preview, current);
	}
	table_draw(&table, pen, empty);
}

static bool key(struct tui *tui, int key)
{
	if (key != '\n' && key != KEY_RIGHT)
		return table_key(&table, key);
	detail_open(tui, table_choose(&table));
	return true;
}

static void next_sort(void)
{
	table_next_sort(&table);
}

const struct view causes_view = {
	.name = "Causes",
	.hints =
		"Enter open|w window|p pause|/ filter|s sort|i idle|S save|r reset|[] move in time|"
		"f fold|Tab next view",
	.filters = true,
	.load = load,
	.draw = draw,
	.key = key,
	.next_sort = next_sort,
};
