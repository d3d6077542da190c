/* The whole report as one page that fetches nothing. */
#include "output/html.h"
#include "analysis/phrases.h"
#include "common/text.h"
#include "output/flame_svg.h"
#include "output/formats.h"
#include "output/markup.h"
#include "output/overview.h"

#define MOST_STALLS 5
#define MOST_SERVICES 15
#define MOST_THREADS 10

/* The page's policy names its one script by this, so that no other could run. */
static char *script_digest(void)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	u8 digest[32];
	gsize length = sizeof(digest);

	g_checksum_update(checksum, (const guchar *)flame_js, -1);
	g_checksum_get_digest(checksum, digest, &length);
	return g_base64_encode(digest, length);
}

static void write_head(FILE *out, const struct analysis *analysis)
{
	g_autofree char *digest = script_digest();

	fprintf(out,
		"<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"img-src data:; style-src 'unsafe-inline'; script-src 'sha256-%s'\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<link rel=\"icon\" href=\"data:,\">\n<title>%s: latency report</title>\n"
		"<style>\n%s%s</style></head>\n",
		digest, escaped(analysis->profile->target), flame_css, report_css);
}

static void write_heading(FILE *out, const struct analysis *analysis)
{
	const struct profile *profile = analysis->profile;
	g_autoptr(GDateTime) start = g_date_time_new_from_unix_utc(
		profile->started_at / G_USEC_PER_SEC + (s64)(analysis->start_ns / NS_PER_S));
	g_autofree char *date = start ? g_date_time_format(start, "%F %T UTC") : NULL;
	g_autofree char *threads = threads_phrase(analysis);

	fprintf(out,
		"<header><p class=\"kicker\">Latency report</p><h1>%s</h1>\n"
		"<p>%s, watched for %s on %s, from %s</p></header>\n",
		escaped(profile->target), threads, text_duration(analysis->window_ns).text,
		escaped(profile->host), escaped(date));
}

static void write_verdict(FILE *out, const struct analysis *analysis)
{
	const struct finding *first = analysis->findings->len ? analysis->findings->pdata[0] : NULL;

	fprintf(out, "<section id=\"verdict\" class=\"card verdict-%s\"><h2>%s</h2>\n",
		verdict_name(analysis->verdict), escaped_prose(analysis->verdict_text));
	if (first)
		html_advice(out, first);
	html_time_split(out, analysis);
	fputs("</section>\n", out);
	if (!analysis->notices->len)
		return;
	fputs("<section id=\"notices\" class=\"card\"><h4>Limits of this result</h4><ul>\n", out);
	for_each_pointer(const char, notice, analysis->notices)
		fprintf(out, "<li>%s\n", escaped_prose(notice));
	fputs("</ul></section>\n", out);
}

static void write_stall(FILE *out, const struct analysis *analysis,
			const struct stall_summary *summary)
{
	guint index;

	fprintf(out, "<tr><td>%s%s<td>+%s<td class=\"wide\">",
		summary->stall.unfinished ? "over " : "",
		text_duration(summary->stall.duration_ns).text,
		text_duration(summary->stall.start_ns).text);
	if (!summary->finding) {
		fputs("Unknown\n", out);
		return;
	}
	html_finding_line(out, summary->finding);
	if (g_ptr_array_find(analysis->findings, summary->finding, &index) &&
	    index < html_card_count(analysis))
		fprintf(out, " <a href=\"#finding-%u\">finding %u</a>\n", index + 1, index + 1);
}

static void write_stalls(FILE *out, const struct analysis *analysis)
{
	const struct loop_summary *loops = &analysis->loops;

	if (!loops->count || !analysis->profile->stall_ns)
		return;
	fprintf(out,
		"<section id=\"stalls\"><h2>Event-loop stalls</h2><div class=\"card\">"
		"<p><b>%s stall%s over %s</b>, taking %s of the time of %u event loop%s. "
		"While a loop is stalled, all its other clients wait.</p>\n"
		"<h4>Turns of the loop by length</h4>",
		text_count(loops->stall_count).text, text_plural(loops->stall_count),
		text_duration(analysis->profile->stall_ns).text,
		escaped_percent(fraction_of(loops->stalled_ns, loops->wall_ns)), loops->count,
		text_plural(loops->count));
	html_turn_histogram(out, analysis);
	if (loops->stalls->len) {
		fputs("<table><tr><th>Worst<th>When<th class=\"wide\">Main cause\n", out);
		for (guint i = 0; i < MIN(loops->stalls->len, MOST_STALLS); i++)
			write_stall(out, analysis,
				    &g_array_index(loops->stalls, struct stall_summary, i));
		fputs("</table>", out);
	}
	fputs("</div></section>\n", out);
}

static void write_flames(FILE *out, const struct analysis *analysis, enum flame_weight weight)
{
	bool (*const views[])(const struct frame *) = { frame_is_folded, NULL };

	fprintf(out,
		"<section id=\"flame\"><h2>Flame graph of %s</h2><div class=\"card\">"
		"<p>Each box is a function, under its caller. Its width is its time. The lowest "
		"box names what that time went on.</p>\n"
		"<input type=\"checkbox\" id=\"all-frames\"> "
		"<label for=\"all-frames\">Show runtime and kernel frames</label>\n",
		flame_weight_title(weight));
	for (size_t i = 0; i < G_N_ELEMENTS(views); i++) {
		struct flame *flame = flame_new(analysis, weight, views[i]);

		fprintf(out, "<div class=\"%s\">", views[i] ? "brief" : "full");
		flame_svg_write(out, flame, 0);
		fputs("</div>\n", out);
		flame_free(flame);
	}
	fputs("</div></section>\n", out);
}

static int busiest_first(gconstpointer left, gconstpointer right)
{
	const struct thread_summary *a = *(struct thread_summary **)left;
	const struct thread_summary *b = *(struct thread_summary **)right;

	return COMPARE_DOWN(a->totals.wall_ns - (s64)a->idle_ns,
			    b->totals.wall_ns - (s64)b->idle_ns);
}

static void write_times(FILE *out, const struct totals *totals, u64 idle_ns)
{
	const s64 times[] = { totals->wall_ns, totals->state_ns[STATE_ON_CPU],
			      totals->state_ns[STATE_RUNQUEUE],
			      totals->state_ns[STATE_BLOCKED] - (s64)idle_ns, (s64)idle_ns };

	for (size_t i = 0; i < G_N_ELEMENTS(times); i++)
		fprintf(out, "<td>%s", times[i] > 0 ? text_duration(times[i]).text : "0");
	fputc('\n', out);
}

static void write_threads(FILE *out, const struct analysis *analysis)
{
	g_autoptr(GPtrArray) threads = g_ptr_array_new();

	g_ptr_array_extend(threads, analysis->threads, NULL, NULL);
	g_ptr_array_sort(threads, busiest_first);
	fputs("<section id=\"threads\"><h2>Threads</h2><div class=\"card\"><table><tr>"
	      "<th class=\"wide\">Busiest first<th>Watched<th>On CPU<th>Waiting for a CPU"
	      "<th>Blocked<th>Idle\n",
	      out);
	for (guint i = 0; i < MIN(threads->len, MOST_THREADS); i++) {
		const struct thread_summary *thread = threads->pdata[i];

		fprintf(out, "<tr><td class=\"wide\">%s <small>thread %d of process %d</small>",
			escaped(thread->info->name), thread->info->tid, thread->info->process->pid);
		write_times(out, &thread->totals, thread->idle_ns);
	}
	if (threads->len > 1) {
		fputs("<tr class=\"sum\"><td class=\"wide\">All, in thread-seconds", out);
		write_times(out, &analysis->totals, analysis->idle_ns);
	}
	fputs("</table></div></section>\n", out);
}

static void write_services(FILE *out, const struct analysis *analysis)
{
	const GPtrArray *services = analysis->services;

	if (!services->len)
		return;
	fputs("<section id=\"services\"><h2>Services</h2><div class=\"card\"><table><tr>"
	      "<th class=\"wide\">Busiest first<th>Threads<th>Share of all CPUs<th>Waiting for a "
	      "CPU"
	      "<th>Blocked\n",
	      out);
	for (guint i = 0; i < MIN(services->len, MOST_SERVICES); i++) {
		const struct service *service = services->pdata[i];

		fprintf(out, "<tr><td class=\"wide\">%s<td>%s<td>%s<td>%s<td>%s\n",
			escaped(service->name), text_count(service->threads).text,
			escaped_percent(machine_share(analysis, service->on_cpu_ns)),
			text_duration(service->runqueue_ns).text,
			text_duration(service->blocked_ns).text);
	}
	fputs("</table></div></section>\n", out);
}

void html_write(FILE *out, const struct analysis *analysis, const struct output_options *options)
{
	write_head(out, analysis);
	fputs("<body><main>\n", out);
	write_heading(out, analysis);
	write_verdict(out, analysis);
	write_services(out, analysis);
	html_findings(out, analysis);
	html_timeline(out, analysis);
	write_stalls(out, analysis);
	write_flames(out, analysis, options->weight);
	html_idle(out, analysis);
	write_threads(out, analysis);
	fprintf(out,
		"<footer>Measured by offcpu " OFFCPU_VERSION " on Linux %s with %u CPU%s. "
		"Shares are of wall time; times are summed over threads; ~ marks an estimate."
		"</footer>\n</main><script>%s</script></body></html>\n",
		escaped(analysis->profile->kernel), analysis->profile->cpus,
		text_plural(analysis->profile->cpus), flame_js);
}
