/* What surrounds every view: the title, the tabs, offcpu's own state and the keys. */
#include "common/text.h"
#include "output/overview.h"
#include "tui/view.h"

#define SMALLEST_WIDTH 40
#define SMALLEST_HEIGHT 8
/* Under this height the summary would leave no room for the view. */
#define SUMMARY_HEIGHT 18

static char *describe_window(const struct tui *tui)
{
	const struct analysis *analysis = tui->analysis;
	u64 seconds = tui->window.length_ns / NS_PER_S;

	if (!analysis)
		return g_strdup("");
	if (tui->window.end || (!seconds && tui->window.origin && !tui->profile->fence))
		return g_strdup_printf("%s-%s", text_moment(analysis->start_ns).text,
				       text_moment(analysis->start_ns + analysis->window_ns).text);
	if (seconds)
		return g_strdup_printf("last %u s", (u32)seconds);
	return g_strdup_printf("%s %s", tui->window.origin ? "since reset" : "all",
			       text_duration(analysis->window_ns).text);
}

static const char *describe_state(const struct tui *tui)
{
	if (tui->behind)
		return "working";
	if (!tui->live)
		return tui->ending ?: "recording";
	return tui->window.end ? "paused" : NULL;
}

static void draw_title(const struct tui *tui, struct pen *pen)
{
	const char *state = describe_state(tui);
	g_autofree char *badge = state ? g_strdup_printf(" %s ", state) : g_strdup("");
	g_autofree char *window = describe_window(tui);
	g_autoptr(GString) title = g_string_new(NULL);
	int right = pen_measure(window) + pen_measure(badge) + 3;
	g_autofree char *threads = tui->analysis ? threads_phrase(tui->analysis) : NULL;
	g_autofree char *target = NULL;

	if (threads)
		g_string_printf(title, " · %s", threads);
	/* A long command line loses its middle, not the pid at its end. */
	target = text_elided(tui->profile->target,
			     MAX(COLS - 1 - right - pen_measure(title->str), SMALLEST_WIDTH));
	g_string_prepend(title, target);
	pen_put(pen, STYLE_BAND, " ");
	pen_field(pen, STYLE_BAND, pen_room(pen) - right, FIT_LEFT, title->str);
	pen_print(pen, STYLE_BAND, "  %s ", window);
	pen_put(pen, STYLE_BADGE, badge);
	pen_newline(pen);
}

static void draw_tabs(const struct tui *tui, struct pen *pen)
{
	const struct view *tab;

	for (int i = 0; (tab = tui_tab(tui, i)); i++) {
		pen->forced = tab == tui->tab && !tui->page ? STYLE_CURSOR : STYLE_PLAIN;
		pen_print(pen, STYLE_HEADING, " %d", i + 1);
		pen_print(pen, STYLE_PLAIN, " %s", tab->name);
		if (tab == &stalls_view && tui->analysis && tui->analysis->loops.stall_count)
			pen_print(pen, STYLE_ALARM, " %s",
				  text_count(tui->analysis->loops.stall_count).text);
		pen_put(pen, STYLE_PLAIN, " ");
	}
	pen->forced = STYLE_PLAIN;
	if (tui->page)
		pen_print(pen, STYLE_CURSOR, " ▸ %s ", tui->page->name);
	if (*tui->filter.text) {
		pen->x++;
		pen_print(pen, STYLE_BADGE, " /%s ", tui->filter.text);
	}
	pen->x++;
	if (tui->thread)
		pen_print(pen, STYLE_BADGE, " only %s (%d) ", tui->thread->name, tui->thread->tid);
	else if (tui->process)
		pen_print(pen, STYLE_BADGE, " only %s (%d) ", tui->process->name,
			  tui->process->pid);
	pen_newline(pen);
}

static void draw_costs(const struct analysis *analysis, struct pen *pen)
{
	const struct quality *quality = &analysis->quality;
	u64 lost = quality->lost_events + quality->gaps;
	guint notices = analysis->notices->len;

	pen_print(pen, STYLE_FAINT, " offcpu uses %.1f%% CPU · ",
		  100.0 * quality->own_cpu_ns / MAX(analysis->window_ns, 1));
	pen_print(pen, lost ? STYLE_WARNING : STYLE_FAINT, "%s event%s lost", text_count(lost).text,
		  text_plural(lost));
	if (analysis->estimated)
		pen_put(pen, STYLE_FAINT, " · ~ sampled");
	if (!notices)
		return;
	pen_put(pen, STYLE_FAINT, " · ");
	pen_put(pen, STYLE_HEADING, "n");
	pen_print(pen, STYLE_WARNING, " %u notice%s: %s", notices, text_plural(notices),
		  (const char *)analysis->notices->pdata[0]);
}

static void draw_footer(const struct tui *tui, struct pen *pen)
{
	if (tui->message)
		pen_print(pen, STYLE_BADGE, " %s ", tui->message);
	else if (tui->analysis)
		draw_costs(tui->analysis, pen);
	pen_newline(pen);
	if (tui->save_as.label)
		prompt_draw(&tui->save_as, pen);
	else if (tui->filter.label)
		prompt_draw(&tui->filter, pen);
	else
		hints_draw(pen, tui_view(tui)->hints, "? help|q quit", tui_dead_keys(tui));
}

static void draw_everything(struct tui *tui, struct pen *pen)
{
	struct pen footer = pen_take_bottom(pen, 2), body;
	const struct view *view = tui_view(tui);

	draw_title(tui, pen);
	if (tui->analysis && LINES >= (view->tall ? TALL_SCREEN : SUMMARY_HEIGHT))
		summary_draw(tui, pen);
	draw_tabs(tui, pen);
	body = *pen;
	body.top = MIN(body.y, body.bottom);
	if (tui->analysis || view->standalone) {
		view->draw(tui, &body);
	} else {
		pen_newline(&body);
		pen_put(&body, STYLE_FAINT, tui->live ? " Measuring…" : " Nothing was measured.");
	}
	draw_footer(tui, &footer);
}

void screen_draw(struct tui *tui)
{
	struct pen pen = pen_screen();

	tui->drawn = tui_view(tui);
	erase();
	if (COLS < SMALLEST_WIDTH || LINES < SMALLEST_HEIGHT)
		pen_wrap(&pen, STYLE_PLAIN, LINES, "The terminal is too small; q quits.");
	else
		draw_everything(tui, &pen);
	refresh();
}

void tui_show_starting(void)
{
	struct pen pen = pen_screen();

	erase();
	pen_field(&pen, STYLE_BAND, COLS, FIT_LEFT, " offcpu");
	pen_newline(&pen);
	pen_newline(&pen);
	pen_put(&pen, STYLE_FAINT, " Attaching…");
	refresh();
}
