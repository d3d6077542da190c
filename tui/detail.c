/* All about one finding: on a page of its own, or as a preview under a list. */
#include <math.h>

#include "analysis/histogram.h"
#include "analysis/phrases.h"
#include "common/text.h"
#include "tui/view.h"

#define LABEL_WIDTH 7
#define TWO_COLUMNS 150
#define WHOLE_PREVIEW_LINES 12
#define MOST_LINES 20
#define MOST_ENTRIES 8
#define MOST_BARS 32
#define BAR_WIDTH 40

static const struct finding *opened;
static struct scroll position;

void detail_heading(struct pen *pen, const char *title, const char *remark)
{
	pen_newline(pen);
	pen_print(pen, STYLE_HEADING, " %s  ", title);
	pen_field(pen, STYLE_FAINT, pen_room(pen), FIT_TAIL, remark);
	pen_newline(pen);
}

static void draw_label(struct pen *pen, const char *label)
{
	pen->x++;
	pen_field(pen, STYLE_HEADING, LABEL_WIDTH, FIT_LEFT, label);
}

static void draw_labelled(struct pen *pen, const char *label, int lines, const char *text)
{
	if (!text)
		return;
	draw_label(pen, label);
	pen_wrap(pen, STYLE_PLAIN, lines, text);
}

static void draw_what(struct pen *pen, const struct finding *finding, int lines)
{
	g_autofree char *phrase = cause_phrase(finding->cause);

	pen->x++;
	pen_field(pen, STYLE_CLASS + finding->cause->class,
		  MAX(LABEL_WIDTH, pen_measure(class_name(finding->cause->class)) + 1), FIT_LEFT,
		  class_name(finding->cause->class));
	pen_wrap(pen, STYLE_STRONG, lines, phrase);
}

static void draw_site(const struct tui *tui, struct pen *pen, const struct frame *site)
{
	if (!site)
		return;
	draw_label(pen, "at");
	pen_put(pen, STYLE_SITE, site_label(site));
	pen_print(pen, STYLE_PLAIN, "  %s",
		  profile_source_line(tui->profile, site)
			  ?: site->line ? frame_name(site)
					: "");
	pen_newline(pen);
}

static void draw_figures(struct pen *pen, const struct finding *finding)
{
	g_autoptr(GString) text = g_string_new(finding->estimated ? "estimated: " : "");
	const char *summed = finding->thread_count > 1 || finding->cause->asynchronous
				     ? text_interned(" of %s time", waiter_name(finding->cause))
				     : "";

	g_string_append_printf(text, "%s, %s%s", text_percent(finding->share).text,
			       text_duration(finding->total_ns).text, summed);
	if (finding->cause->class != CLASS_ON_CPU)
		g_string_append_printf(text, " in %s wait%s", text_count(finding->count).text,
				       text_plural(finding->count));
	if (finding->stalls)
		g_string_append_printf(text, "; caused %s stall%s",
				       text_count(finding->stalls).text,
				       text_plural(finding->stalls));
	if (finding->ongoing)
		g_string_append(text, "; still waiting");
	if (finding->cause->asynchronous)
		g_string_append(text, "; asynchronous, so it held no thread");
	draw_labelled(pen, "time", MOST_LINES, text->str);
}

static void draw_facts(const struct tui *tui, struct pen *pen, const struct finding *finding)
{
	const char *label = "woken";

	draw_what(pen, finding, MOST_LINES);
	draw_figures(pen, finding);
	draw_site(tui, pen, finding->cause->site);
	for (const struct cause *link = finding->cause; link; link = link->meanwhile) {
		g_autofree char *waker = waker_phrase(link);
		g_autofree char *text =
			waker ? g_strconcat(link == finding->cause ? "by " : "└ woken by ", waker,
					    NULL)
			      : NULL;

		draw_labelled(pen, label, MOST_LINES, text);
		label = "";
	}
	draw_labelled(pen, "note", MOST_LINES, finding->detail);
	draw_labelled(pen, "idle", MOST_LINES, finding->idle_reason);
	draw_labelled(pen, "fix", MOST_LINES, finding->advice);
}

static void draw_histogram(struct pen *pen, const struct finding *finding)
{
	int width = MIN(BAR_WIDTH, pen_room(pen) - 32), first, last;
	double counts[MOST_BARS] = { 0 }, peak;
	g_autofree char *remark = NULL;

	histogram_count(finding, counts, MOST_BARS);
	peak = histogram_span(counts, MOST_BARS, &first, &last);
	if (peak <= 0)
		return;
	remark = g_strdup_printf("p50 %s · p99 %s · max %s", text_duration(finding->p50_ns).text,
				 text_duration(finding->p99_ns).text,
				 text_duration(finding->max_ns).text);
	detail_heading(pen, "Latency", remark);
	for (int n = first; n <= last; n++) {
		pen_field(pen, STYLE_PLAIN, 9, FIT_RIGHT, text_duration(histogram_edge(n)).text);
		pen_put(pen, STYLE_FAINT, " -");
		pen_field(pen, STYLE_PLAIN, 7, FIT_RIGHT,
			  text_duration(histogram_edge(n + 1)).text);
		pen_put(pen, STYLE_FAINT, " │");
		pen_repeat(pen, STYLE_CLASS + finding->cause->class, "▇",
			   ceil(counts[n] / peak * width));
		if (counts[n] > 0)
			pen_print(pen, STYLE_PLAIN, " %s%s", finding->estimated ? "~" : "",
				  text_count(counts[n]).text);
		pen_newline(pen);
	}
}

static void draw_entry(struct pen *pen, u64 ns, const struct finding *whole, const char *text)
{
	pen_field(pen, STYLE_PLAIN, 9, FIT_RIGHT, text_duration(ns).text);
	if (whole)
		pen_field(pen, STYLE_FAINT, 5, FIT_RIGHT,
			  text_percent((double)ns / MAX(whole->total_ns, 1)).text);
	pen->x += 2;
	pen_wrap(pen, STYLE_PLAIN, 3, text);
}

static void draw_variants(struct pen *pen, const struct finding *finding)
{
	guint count = finding->variants->len;
	g_autofree char *remark = g_strdup_printf("the heaviest of %s", text_count(count).text);

	if (count < 2)
		return;
	detail_heading(pen, "Variants", count > MOST_ENTRIES ? remark : "");
	for (guint i = 0; i < MIN(count, MOST_ENTRIES); i++) {
		const struct variant *variant =
			&g_array_index(finding->variants, struct variant, i);

		draw_entry(pen, variant->total_ns, finding, variant->resource);
	}
}

static void draw_children(struct pen *pen, const struct finding *finding)
{
	if (!finding->under->len)
		return;
	detail_heading(pen, "Meanwhile", "in the children that it waits for");
	for (guint i = 0; i < MIN(finding->under->len, MOST_ENTRIES); i++) {
		const struct finding *child = finding->under->pdata[i];
		g_autofree char *phrase = placed_phrase(child->cause);

		draw_entry(pen, child->total_ns, NULL, phrase);
	}
}

static void draw_measures(struct pen *pen, const struct finding *finding)
{
	draw_histogram(pen, finding);
	draw_variants(pen, finding);
	draw_children(pen, finding);
}

static void draw_whole(const struct tui *tui, struct pen *pen, const struct finding *finding)
{
	struct pen code = *pen;

	if (pen_room(pen) < TWO_COLUMNS) {
		draw_facts(tui, pen, finding);
		detail_draw_source(tui, pen, finding);
		detail_draw_stack(tui, pen, finding);
		draw_measures(pen, finding);
		return;
	}
	code.x = code.left = pen->right / 2;
	code.y--; /* a heading begins with an empty line */
	pen->right = code.left - 2;
	draw_facts(tui, pen, finding);
	draw_measures(pen, finding);
	detail_draw_source(tui, &code, finding);
	detail_draw_stack(tui, &code, finding);
	pen->y = MAX(pen->y, code.y);
}

void detail_preview(const struct tui *tui, struct pen *pen, const struct finding *finding)
{
	pen_repeat(pen, STYLE_FAINT, "─", pen_room(pen));
	pen_take_top(pen, 1);
	pen->x = pen->left;
	if (pen_height(pen) >= WHOLE_PREVIEW_LINES) {
		draw_whole(tui, pen, finding);
		return;
	}
	draw_what(pen, finding, 1);
	draw_site(tui, pen, finding->cause->site);
	draw_labelled(pen, finding->idle_reason ? "idle" : "fix", pen->bottom - pen->y,
		      finding->idle_reason ?: finding->advice);
}

void detail_open(struct tui *tui, const struct finding *finding)
{
	if (!finding)
		return;
	tui->opened = finding->identity;
	tui->page = &detail_view;
	position.offset = 0;
}

static const struct finding *find(const GPtrArray *findings, u64 identity)
{
	for_each_pointer(const struct finding, finding, findings) {
		const struct finding *found =
			finding->identity == identity ? finding : find(finding->under, identity);

		if (found)
			return found;
	}
	return NULL;
}

static void load(struct tui *tui)
{
	opened = find(tui->analysis->findings, tui->opened)
			 ?: find(tui->analysis->idle, tui->opened);
}

static void draw(struct tui *tui, struct pen *pen)
{
	if (!opened) {
		pen_newline(pen);
		pen_put(pen, STYLE_FAINT,
			" This cause has no time in this window; w changes that.");
		return;
	}
	scroll_begin(&position, pen);
	pen->y += LINES >= TALL_SCREEN;
	draw_whole(tui, pen, opened);
	scroll_end(&position, pen);
}

static bool key(struct tui *tui, int key)
{
	if (key != KEY_LEFT && key != '\n')
		return scroll_key(&position, key);
	tui->page = NULL;
	return true;
}

const struct view detail_view = {
	.name = "Cause",
	.hints = "Esc back|↑↓ scroll|f fold or unfold|w window|p pause",
	.tall = true,
	.load = load,
	.draw = draw,
	.key = key,
};
