/* The report's charts. They are boxes sized in percent, so they fit any page and need no script. */
#include <math.h>

#include "analysis/histogram.h"
#include "common/text.h"
#include "output/html.h"
#include "output/markup.h"
#include "output/overview.h"

#define MOST_COLUMNS 120
#define MOST_BARS 36
#define FEWEST_BARS 5

void html_time_split(FILE *out, const struct analysis *analysis)
{
	g_autoptr(GString) key = g_string_new(NULL);
	struct time_split split = time_split_of(analysis);

	fprintf(out,
		"<h4>Where the time went, out of %.2f thread-seconds%s</h4><div class=\"split\">",
		(double)split.wall_ns / NS_PER_S,
		split.without_children ? ", without the children that were waited for" : "");
	for (int each = 0; each <= PART_IDLE; each++) {
		bool idle = each == PART_IDLE;
		const char *style = idle ? "idle" : class_name(each);
		const char *title = idle ? "Idle" : class_title(each);
		u64 ns = split.part_ns[each];
		double share = fraction_of(ns, split.wall_ns);

		if (!ns)
			continue;
		fprintf(out, "<i class=\"%s\" style=\"width:%.3f%%\" title=\"%s\"></i>", style,
			100 * share, title);
		g_string_append_printf(
			key, "<li><i class=\"dot %s\"></i>%s <b>%s%s</b> <small>%s</small>", style,
			title, estimate_mark(split.estimated[each]), escaped_percent(share),
			text_duration(ns).text);
	}
	fprintf(out, "</div>\n<ul class=\"legend\">%s</ul>\n", key->str);
}

/* Some slices in a row, summed. */
struct column {
	u64 start_ns, length_ns, busy_ns;
	struct slice sum;
};

static GArray *timeline_columns(const struct analysis *analysis)
{
	const struct selection *selection = &analysis->selection;
	u32 step = (selection->to - selection->from + MOST_COLUMNS - 1) / MOST_COLUMNS;
	GArray *columns = g_array_new(FALSE, TRUE, sizeof(struct column));

	for (u32 first = selection->from; first < selection->to; first += step) {
		struct column column = {
			.start_ns = profile_slice_start(analysis->profile, first),
			.sum = profile_sum_slices(analysis->profile, first,
						  MIN(first + step, selection->to)),
		};

		column.length_ns = column.sum.end_ns - column.start_ns;
		for (int each = 0; each < CLASS_COUNT; each++)
			column.busy_ns += column.sum.class_ns[each];
		g_array_append_val(columns, column);
	}
	return columns;
}

static double busy_threads(const struct column *column)
{
	return fraction_of(column->busy_ns, column->length_ns);
}

static double asynchronous_waits(const struct column *column)
{
	return fraction_of(column->sum.asynchronous_ns, column->length_ns);
}

static double worst_stall_ms(const struct column *column)
{
	return (double)column->sum.worst_stall_ns / NS_PER_MS;
}

static const struct track {
	const char *caption, *unit;
	const char *style; /* NULL to split each column by class */
	double (*value)(const struct column *column);
} tracks[] = {
	{ "Threads running or held up, on average", "", NULL, busy_threads },
	{ "Asynchronous waits in progress, which hold no thread", "", "asynchronous",
	  asynchronous_waits },
	{ "Longest event-loop stall", " ms", "stalled", worst_stall_ms },
};

/* Rounds up to one digit and zeros; a hair above such a number is not worth the next. */
static double round_scale(double peak)
{
	double power = pow(10, floor(log10(peak)));

	return power * ceil(peak / power / 1.02);
}

static void write_bar(FILE *out, const char *style, double height)
{
	fprintf(out, "<i class=\"%s\" style=\"height:%.2f%%\"></i>", style, 100 * height);
}

static void write_column(FILE *out, const struct track *track, const struct column *column,
			 double scale)
{
	double height = MIN(track->value(column) / scale, 1);

	fprintf(out, "<div style=\"flex-grow:%.0f\" title=\"%.2f%s at +%s",
		(double)column->length_ns / NS_PER_US, track->value(column), track->unit,
		text_duration(column->start_ns).text);
	for (int each = 0; !track->style && each < CLASS_COUNT; each++)
		if (column->sum.class_ns[each])
			fprintf(out, "\n%s: %s", class_title(each),
				text_duration(column->sum.class_ns[each]).text);
	fputs("\">", out);
	if (track->style && height > 0)
		write_bar(out, track->style, height);
	for (int each = 0; !track->style && each < CLASS_COUNT; each++)
		if (column->sum.class_ns[each])
			write_bar(out, class_name(each),
				  height *
					  fraction_of(column->sum.class_ns[each], column->busy_ns));
	fputs("</div>\n", out);
}

static void write_track(FILE *out, const struct track *track, const GArray *columns)
{
	double peak = 0, scale;

	for_each_item(struct column, column, columns)
		peak = MAX(peak, track->value(column));
	if (peak == 0 && track->style)
		return;
	/* Never less than one whole thread, or a quiet service would look busy. */
	scale = round_scale(MAX(peak, 1));
	fprintf(out,
		"<h4>%s</h4><div class=\"track%s\"><div class=\"scale\"><span>%s%s</span>"
		"<span>0</span></div><div class=\"bars\">\n",
		track->caption, track->style ? " minor" : "", text_count(scale).text, track->unit);
	for_each_item(struct column, column, columns)
		write_column(out, track, column, scale);
	fputs("</div></div>\n", out);
}

void html_timeline(FILE *out, const struct analysis *analysis)
{
	g_autoptr(GArray) columns = timeline_columns(analysis);

	fputs("<section id=\"timeline\"><h2>Timeline</h2><div class=\"card\">\n", out);
	for (size_t i = 0; i < G_N_ELEMENTS(tracks); i++)
		write_track(out, &tracks[i], columns);
	fputs("<div class=\"axis\">", out);
	for (int quarter = 0; quarter <= 4; quarter++) {
		u64 ns = analysis->start_ns + analysis->window_ns * quarter / 4;

		fprintf(out, "<span>%s</span>", ns ? text_duration(ns).text : "0");
	}
	fputs("</div>\n<ul class=\"legend\">", out);
	for (int each = 0; each < CLASS_COUNT; each++)
		if (analysis->class_ns[each])
			fprintf(out, "<li><i class=\"dot %s\"></i>%s", class_name(each),
				class_title(each));
	fputs("</ul></div></section>\n", out);
}

struct histogram {
	u64 edges[MOST_BARS + 1]; /* bar n counts lengths from edges[n] to edges[n + 1] */
	double counts[MOST_BARS];
	const char *style;
	u64 alarm_ns; /* bars wholly above it stand out; 0 for none */
	bool estimated;
};

static void write_histogram(FILE *out, const struct histogram *histogram)
{
	const char *mark = estimate_mark(histogram->estimated);
	int first, last, label_step;
	double peak = histogram_span(histogram->counts, MOST_BARS, &first, &last);

	if (peak == 0)
		return;
	while (last - first + 1 < FEWEST_BARS) {
		first = MAX(first - 1, 0);
		last = MIN(last + 1, MOST_BARS - 1);
	}
	label_step = (last - first) / 7 + 1;
	fputs("<div class=\"bars histogram\">", out);
	for (int n = first; n <= last; n++) {
		double count = histogram->counts[n];
		u64 least_ns = histogram->edges[n];
		bool alarming = histogram->alarm_ns && least_ns >= histogram->alarm_ns;

		fprintf(out, "<div title=\"%s%s from %s to %s\">", mark, text_count(count).text,
			text_duration(least_ns).text, text_duration(histogram->edges[n + 1]).text);
		if (count > 0)
			write_bar(out, alarming ? "stalled" : histogram->style,
				  MAX(count / peak, 0.02));
		if (count >= 0.5 && (label_step == 1 || count == peak))
			fprintf(out, "<b>%s%s</b>", mark, text_count(count).text);
		if (n > first && (n - first) % label_step == 0)
			fprintf(out, "<span>%s</span>", text_duration(least_ns).text);
		fputs("</div>", out);
	}
	fputs("</div>\n", out);
}

void html_wait_histogram(FILE *out, const struct finding *finding)
{
	struct histogram histogram = { .style = class_name(finding->cause->class),
				       .estimated = finding->estimated };

	for (int n = 0; n <= MOST_BARS; n++)
		histogram.edges[n] = histogram_edge(n);
	histogram_count(finding, histogram.counts, MOST_BARS);
	write_histogram(out, &histogram);
}

void html_turn_histogram(FILE *out, const struct analysis *analysis)
{
	struct histogram histogram = { .style = "on_cpu", .alarm_ns = analysis->profile->stall_ns };

	for (int n = 0; n < MOST_BARS; n++) {
		histogram.edges[n + 1] = turn_length_limit(0) << n;
		histogram.counts[n] = n < TURN_LENGTHS ? analysis->loops.lengths[n] : 0;
	}
	write_histogram(out, &histogram);
}
