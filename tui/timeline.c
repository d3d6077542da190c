/* The last minutes, newest on the right: how many threads waited, and the worst stalls. */
#include <math.h>

#include "common/text.h"
#include "tui/view.h"

#define SCALE_WIDTH 15
/* A live timeline squeezes its columns until it spans this many slices, and then scrolls. */
#define LIVE_SLICES 180
#define TICK_COLUMNS 15

struct moment {
	u32 from, to;		      /* slices; equal for a column before the first */
	double waiting, asynchronous; /* how many waits were going on, on average */
	enum wait_class class;
	u64 stall_ns;
};

static struct moment sum_slices(const struct profile *profile, u32 from, u32 to)
{
	struct slice sum = profile_sum_slices(profile, from, to);
	u64 length_ns = sum.end_ns - profile_slice_start(profile, from);
	struct moment moment = { .from = from,
				 .to = to,
				 .asynchronous = fraction_of(sum.asynchronous_ns, length_ns),
				 .stall_ns = sum.worst_stall_ns };

	for (int kind = 0; kind < CLASS_ON_CPU; kind++) {
		moment.waiting += fraction_of(sum.class_ns[kind], length_ns);
		if (sum.class_ns[kind] > sum.class_ns[moment.class])
			moment.class = kind;
	}
	return moment;
}

/* Columns hold fixed slices, so that the picture only ever slides. Free the result. */
static struct moment *list_moments(const struct tui *tui, int width)
{
	const struct profile *profile = tui->profile;
	u32 origin = tui->window.origin, end = profile->slices->len, span, step;
	struct moment *moments = g_new0(struct moment, width);
	int used, stretch;

	span = tui->live ? MIN(end - origin, LIVE_SLICES) : end - origin;
	step = MAX((span + width - 1) / width, 1);
	used = (end - origin + step - 1) / step;
	/* What no longer grows may as well fill the width. */
	stretch = tui->live ? 1 : MAX(width / MAX(used, 1), 1);
	for (int column = 0; column < MIN(used * stretch, width); column++) {
		u32 from = origin + (used - 1 - column / stretch) * step;

		moments[width - 1 - column] = sum_slices(profile, from, MIN(from + step, end));
	}
	return moments;
}

static void draw_waits(const struct moment *moments, int width, int rows, bool upstream,
		       struct pen *pen)
{
	const char *label = upstream ? " async" : " waits";
	double peak = 1;

	for (int i = 0; i < width; i++)
		peak = MAX(peak,
			   ceil((upstream ? moments[i].asynchronous : moments[i].waiting) - 0.1));
	for (int row = 0; row < rows; row++) {
		pen_field(pen, STYLE_HEADING, SUMMARY_MARGIN, FIT_LEFT, row ? "" : label);
		for (const struct moment *at = moments; at < moments + width; at++) {
			double waiting = upstream ? at->asynchronous : at->waiting;

			pen_column(pen, STYLE_CLASS + (upstream ? CLASS_NETWORK : at->class),
				   waiting < 0.005 ? 0 : waiting / peak, row, rows);
		}
		if (!row)
			pen_print(pen, STYLE_FAINT, " %s %s%s", text_count(peak).text,
				  upstream ? "wait" : "thread", text_plural(peak));
		pen_newline(pen);
	}
}

static void draw_stalls(const struct moment *moments, int width, int rows, struct pen *pen)
{
	u64 peak = 0;

	for (int i = 0; i < width; i++)
		peak = MAX(peak, moments[i].stall_ns);
	for (int row = 0; row < rows; row++) {
		pen_field(pen, STYLE_HEADING, SUMMARY_MARGIN, FIT_LEFT, row ? "" : " stalls");
		for (const struct moment *at = moments; at < moments + width; at++)
			pen_column(pen, STYLE_ALARM, (double)at->stall_ns / MAX(peak, 1), row,
				   rows);
		if (!row)
			pen_print(pen, STYLE_FAINT, " %s",
				  peak ? text_duration(peak).text : "none");
		pen_newline(pen);
	}
}

/* The window is the heavy part of the axis. */
static void draw_axis(const struct tui *tui, const struct moment *moments, int width,
		      struct pen *pen)
{
	const struct selection *shown = &tui->analysis->selection;
	const struct profile *profile = tui->profile;
	int first = width;

	pen->x = SUMMARY_MARGIN;
	for (int i = 0; i < width; i++) {
		bool inside = moments[i].to > shown->from && moments[i].from < shown->to;

		pen_put(pen, inside ? STYLE_HEADING : STYLE_FAINT, inside ? "━" : "─");
		if (inside)
			first = MIN(first, i);
	}
	pen_print(pen, STYLE_FAINT, " %s",
		  text_moment(profile_slice_start(profile, profile->slices->len)).text);
	for (int i = width - 1 - TICK_COLUMNS; i >= 0; i -= TICK_COLUMNS) {
		struct figure tick = text_moment(profile_slice_start(profile, moments[i].from));
		int end = i + pen_measure(tick.text);

		if (!moments[i].to || moments[i].from == moments[i + TICK_COLUMNS].from ||
		    (end >= first && moments[i].from < shown->to))
			continue;
		pen->x = SUMMARY_MARGIN + i;
		pen_put(pen, STYLE_FAINT, tick.text);
	}
	pen_newline(pen);
}

void timeline_draw(const struct tui *tui, struct pen *pen, int rows)
{
	int width = pen_room(pen) - SUMMARY_MARGIN - SCALE_WIDTH;
	g_autofree struct moment *moments = list_moments(tui, width);
	bool has_loop = false;

	for_each_pointer(struct thread_info, thread, tui->profile->threads)
		if ((has_loop = thread->loop == LOOP_OWN))
			break;
	draw_waits(moments, width, has_loop ? rows : rows + rows / 2,
		   tui->analysis->verdict == VERDICT_UPSTREAM, pen);
	if (has_loop)
		draw_stalls(moments, width, rows / 2, pen);
	draw_axis(tui, moments, width, pen);
}
