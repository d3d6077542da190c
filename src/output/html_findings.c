/* The report's findings: the worst as cards, the rest and the idle waits as tables. */
#include "analysis/phrases.h"
#include "common/text.h"
#include "output/html.h"
#include "output/markup.h"

#define MOST_CARDS 5
#define MOST_ROWS 10
#define MOST_VARIANTS 5
#define CARD_SHARE 0.01 /* a lesser finding is only a row, unless it is first or significant */

static const char *finding_phrase(const struct finding *finding)
{
	g_autofree char *phrase = cause_phrase(finding->cause);

	phrase[0] = g_ascii_toupper(phrase[0]);
	return escaped_prose(phrase);
}

void html_finding_line(FILE *out, const struct finding *finding)
{
	const struct cause *cause = finding->cause;

	fprintf(out, "<i class=\"dot %s\"></i>%s",
		finding->idle_reason ? "idle" : class_name(cause->class), finding_phrase(finding));
	if (cause->site && !frame_is_folded(cause->site))
		fprintf(out, " <small>at %s</small>", escaped(site_label(cause->site)));
	if (cause->asynchronous)
		fputs(" <span class=\"tag\">asynchronous</span>", out);
	if (finding->idle_reason)
		fprintf(out, " <span class=\"tag\">%s</span>", escaped(finding->idle_reason));
}

/* Asynchronous waits overlap, so their share of anything would mislead. */
static const char *finding_share(const struct finding *finding)
{
	const char *percent = escaped_percent(finding->share);

	if (finding->cause->asynchronous)
		return "";
	return text_interned("%s%s", estimate_mark(finding->estimated && g_ascii_isdigit(*percent)),
			     percent);
}

/* The findings from `first` on. */
static void write_table(FILE *out, const char *heading, const GPtrArray *findings, guint first)
{
	guint end = MIN(first + MOST_ROWS, findings->len);
	bool rest_estimated = false;
	u64 rest_ns = 0;

	fprintf(out, "<table><tr><th class=\"wide\">%s<th>Share<th>Time<th>Waits\n", heading);
	for (guint i = first; i < findings->len; i++) {
		const struct finding *finding = findings->pdata[i];
		const char *mark = estimate_mark(finding->estimated);

		if (i >= end) {
			rest_ns += finding->total_ns;
			rest_estimated |= finding->estimated;
			continue;
		}
		fputs("<tr><td class=\"wide\">", out);
		html_finding_line(out, finding);
		fprintf(out, "<td>%s<td>%s%s<td>", finding_share(finding), mark,
			text_duration(finding->total_ns).text);
		if (finding->cause->class != CLASS_ON_CPU)
			fprintf(out, "%s%s\n", mark, text_count(finding->count).text);
	}
	if (end < findings->len)
		fprintf(out, "<tr><td class=\"wide\">and %s more<td><td>%s%s<td>\n",
			text_count(findings->len - end).text, estimate_mark(rest_estimated),
			text_duration(rest_ns).text);
	fputs("</table>\n", out);
}

static void write_figures(FILE *out, const struct finding *finding)
{
	bool waits = finding->cause->class != CLASS_ON_CPU;
	const struct {
		const char *name;
		struct figure figure;
		bool shown, exact;
	} figures[] = {
		{ "Total", text_duration(finding->total_ns), true, false },
		{ "Waits", text_count(finding->count), waits, false },
		{ "Median", text_duration(finding->p50_ns), waits && finding->p50_ns, false },
		{ "99th percentile", text_duration(finding->p99_ns), waits && finding->p99_ns,
		  false },
		{ "Longest", text_duration(finding->max_ns), waits && finding->max_ns, false },
		{ "Threads", text_count(finding->thread_count), finding->thread_count > 1, true },
		{ "Stalls", text_count(finding->stalls), finding->stalls, true },
	};

	fputs("<dl class=\"figures\">", out);
	for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
		if (figures[i].shown)
			fprintf(out, "<div><dt>%s<dd>%s%s</div>", figures[i].name,
				estimate_mark(finding->estimated && !figures[i].exact),
				figures[i].figure.text);
	fputs("</dl>\n", out);
}

static void write_site(FILE *out, const struct profile *profile, const struct frame *site)
{
	const struct source *source = profile_source(profile, site);

	fprintf(out, "<div class=\"source\"><p title=\"%s\"><b>%s</b>",
		escaped(site->file ?: site->module), escaped(site_label(site)));
	if (site_label(site) != frame_name(site))
		fprintf(out, " in %s", escaped(frame_name(site)));
	fputs("</p>", out);
	for (u32 i = 0; source && source->lines[i]; i++)
		fprintf(out, "<pre%s><span>%u</span>%s</pre>\n",
			source->first_line + i == site->line ? " class=\"guilty\"" : "",
			source->first_line + i, escaped(source->lines[i]));
	fputs("</div>\n", out);
}

static void write_wakers(FILE *out, const struct cause *cause)
{
	for (const struct cause *link = cause; link; link = link->meanwhile) {
		g_autofree char *phrase = waker_phrase(link);

		if (phrase && waker_is_telling(cause, link))
			fprintf(out, "<p class=\"waker\">%s by %s.</p>\n",
				link == cause ? "Woken" : "That was woken", escaped_prose(phrase));
	}
}

static void write_stack(FILE *out, const struct stack *stack)
{
	fputs("<details><summary>Stack, innermost first</summary><ol class=\"stack\">\n", out);
	for (u32 i = 0; i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];

		fprintf(out, "<li%s>%s <small>%s</small>\n",
			frame->role == ROLE_APPLICATION ? " class=\"own\"" : "",
			escaped(frame_name(frame)),
			escaped(frame->file && frame->line ? site_label(frame)
				: frame->module		   ? text_basename(frame->module)
							   : frame_kind_name(frame->kind)));
	}
	fputs("</ol></details>\n", out);
}

static void write_variants(FILE *out, const struct finding *finding)
{
	const char *mark = estimate_mark(finding->estimated);

	fprintf(out, "<details><summary>%s variants</summary><table>\n",
		text_count(finding->variants->len).text);
	for (guint i = 0; i < MIN(finding->variants->len, MOST_VARIANTS); i++) {
		const struct variant *variant =
			&g_array_index(finding->variants, struct variant, i);

		fprintf(out, "<tr><td class=\"wide\"><code>%s</code><td>%s%s<td>%s%s wait%s\n",
			escaped(variant->resource), mark, text_duration(variant->total_ns).text,
			mark, text_count(variant->count).text, text_plural(variant->count));
	}
	if (finding->variants->len > MOST_VARIANTS)
		fprintf(out, "<tr><td class=\"wide\">and %s more<td><td>\n",
			text_count(finding->variants->len - MOST_VARIANTS).text);
	fputs("</table></details>\n", out);
}

void html_advice(FILE *out, const struct finding *finding)
{
	if (finding->advice && finding->significant)
		fprintf(out, "<p class=\"advice\"><b>What to do.</b> %s</p>\n",
			escaped_prose(finding->advice));
}

static void write_card_heading(FILE *out, const struct finding *finding, guint rank)
{
	const struct cause *cause = finding->cause;

	fprintf(out, "<header><span class=\"rank\">%u</span><div><h3>%s</h3>", rank,
		finding_phrase(finding));
	fprintf(out, "<span class=\"tag\"><i class=\"dot %s\"></i>%s</span>",
		class_name(cause->class), class_title(cause->class));
	if (cause->asynchronous)
		fputs("<span class=\"tag\">asynchronous: holds no thread</span>", out);
	if (finding->estimated)
		fputs("<span class=\"tag\">~ estimated from samples</span>", out);
	if (finding->open)
		fputs("<span class=\"tag\">runs past an edge of the window</span>", out);
	if (cause->asynchronous)
		fprintf(out, "</div><p class=\"share\"><b>%s%s</b>summed over %ss",
			estimate_mark(finding->estimated), text_duration(finding->total_ns).text,
			waiter_name(cause));
	else
		fprintf(out, "</div><p class=\"share\"><b>%s</b>of its %s time",
			finding_share(finding),
			finding->thread_count == 1 ? "thread's" : "threads'");
	fputs("</p></header>\n", out);
}

static void write_card(FILE *out, const struct analysis *analysis, guint rank)
{
	const struct finding *finding = analysis->findings->pdata[rank - 1];
	const struct cause *cause = finding->cause;

	fprintf(out, "<article class=\"card finding\" id=\"finding-%u\">", rank);
	write_card_heading(out, finding, rank);
	write_figures(out, finding);
	fputs("<div class=\"columns\"><div>", out);
	if (cause->site)
		write_site(out, analysis->profile, cause->site);
	write_wakers(out, cause);
	if (finding->detail)
		fprintf(out, "<p>%s</p>\n", escaped_prose(finding->detail));
	fputs("</div>", out);
	if (finding->histogram->len && cause->class != CLASS_ON_CPU) {
		fputs("<div><h4>Waits by length</h4>", out);
		html_wait_histogram(out, finding);
		fputs("</div>", out);
	}
	fputs("</div>\n", out);
	html_advice(out, finding);
	if (finding->under->len) {
		fputs("<details><summary>What the children did meanwhile</summary>", out);
		write_table(out, "", finding->under, 0);
		fputs("</details>\n", out);
	}
	if (finding->variants->len > 1)
		write_variants(out, finding);
	if (cause->stack && cause->stack->depth)
		write_stack(out, cause->stack);
	fputs("</article>\n", out);
}

guint html_card_count(const struct analysis *analysis)
{
	guint count = 0;

	for_each_pointer(struct finding, finding, analysis->findings) {
		if (count == MOST_CARDS ||
		    (count && !finding->significant && finding->share < CARD_SHARE))
			break;
		count++;
	}
	return count;
}

void html_findings(FILE *out, const struct analysis *analysis)
{
	guint cards = html_card_count(analysis);

	fputs("<section id=\"findings\"><h2>Findings</h2>\n", out);
	if (!cards)
		fputs("<p class=\"card\">Nothing held the threads up.</p>\n", out);
	for (guint rank = 1; rank <= cards; rank++)
		write_card(out, analysis, rank);
	if (cards < analysis->findings->len) {
		fputs("<div class=\"card\">", out);
		write_table(out, "Lesser findings", analysis->findings, cards);
		fputs("</div>", out);
	}
	fputs("</section>\n", out);
}

void html_idle(FILE *out, const struct analysis *analysis)
{
	if (!analysis->idle->len)
		return;
	fputs("<section id=\"idle\"><h2>Idle time</h2><div class=\"card\">", out);
	write_table(out, "Waits that hold nothing up, and why", analysis->idle, 0);
	fputs("</div></section>\n", out);
}
