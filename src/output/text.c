/* The report for people. */
#include <math.h>
#include <string.h>

#include "analysis/phrases.h"
#include "common/text.h"
#include "output/formats.h"
#include "output/overview.h"
#include "output/page.h"
#include "output/text_services.h"

#define MOST_FINDINGS 5
#define MOST_IDLE 20
#define MOST_CALLERS 6
#define MOST_VARIANTS 3
#define MOST_STALLS 3
#define LEAST_SHARE 0.02
#define LEAST_VARIANT_SHARE 0.05

static struct figure share_of(double part, double whole)
{
	return text_percent(fraction_of(part, whole));
}

/* Time summed over threads that ran side by side is not time on a clock. */
static void add_total(struct page *page, const struct finding *finding)
{
	const char *about = finding->estimated ? "~" : "";
	const char *unit = waiter_name(finding->cause);

	if (finding->thread_count > 1 || finding->cause->asynchronous)
		page_add_whole(page, INK_PLAIN, "  ", "%s%.*f %s-s", about,
			       finding->total_ns < NS_PER_S ? 3 : 2,
			       (double)finding->total_ns / NS_PER_S, unit);
	else
		page_add_whole(page, INK_PLAIN, "  ", "%s%s", about,
			       text_duration(finding->total_ns).text);
}

static void put_figures(struct page *page, const char *rank, const struct finding *finding)
{
	const char *about = finding->estimated ? "~" : "";

	page_add(page, INK_BOLD, "%-2s ", rank);
	page->indent = page->column;
	page_add(page, finding->significant && !finding->idle_reason ? INK_RED : INK_BOLD, "%s",
		 class_name(finding->cause->class));
	if (finding->cause->asynchronous)
		page_add(page, INK_BOLD, " (async)");
	else
		page_add(page, INK_BOLD, "  %s", text_percent(finding->share).text);
	add_total(page, finding);
	if (finding->cause->class == CLASS_ON_CPU) {
		page_add_whole(page, INK_PLAIN, "   ", "%s sample%s",
			       text_count(finding->count).text, text_plural(finding->count));
	} else if (finding->max_ns) {
		page_add_whole(page, INK_PLAIN, "  ", "%s%s wait%s", about,
			       text_count(finding->count).text, text_plural(finding->count));
		page_add_whole(page, INK_PLAIN, "  ", "p50 %s",
			       text_duration(finding->p50_ns).text);
		page_add_whole(page, INK_PLAIN, "  ", "p99 %s",
			       text_duration(finding->p99_ns).text);
		page_add_whole(page, INK_PLAIN, "  ", "max %s",
			       text_duration(finding->max_ns).text);
	}
	page_end_line(page);
}

static void put_field(struct page *page, const char *label, const char *text)
{
	if (!text)
		return;
	page_label(page, label);
	page_add(page, INK_PLAIN, "%s", text);
	page_end_line(page);
}

static void put_resource(struct page *page, const struct finding *finding)
{
	const struct cause *cause = finding->cause;
	const GArray *variants = finding->variants;

	if (cause->class == CLASS_ON_CPU || cause->class == CLASS_SLEEP)
		return;
	for (guint i = 0; i < MIN(variants->len, MOST_VARIANTS); i++) {
		const struct variant *variant = &g_array_index(variants, struct variant, i);

		if (i &&
		    (double)variant->total_ns < LEAST_VARIANT_SHARE * (double)finding->total_ns)
			break;
		page_label(page, i ? "" : cause->class == CLASS_RUNQUEUE ? "behind" : "on");
		if (variant->total_ns < finding->total_ns / 100 * 95)
			page_add(page, INK_PLAIN, "%s  ", text_duration(variant->total_ns).text);
		page_add_elided(page, INK_CYAN, variant->resource);
		if (!i && cause->call && cause->class == CLASS_FILE)
			page_add_whole(page, INK_FAINT, "  ", "in %s", cause->call);
		page_end_line(page);
	}
}

static void put_site(struct page *page, const struct analysis *analysis, const struct frame *site)
{
	const char *line = profile_source_line(analysis->profile, site);

	page_label(page, "at");
	page_add_elided(page, INK_YELLOW, site_label(site));
	if (site->line && site->function)
		page_add_whole(page, INK_PLAIN, "  ", "in %s", site->function);
	page_end_line(page);
	if (!line || site->role == ROLE_RUNTIME)
		return;
	page_label(page, "");
	page_add_elided(page, INK_PLAIN, line);
	page_end_line(page);
}

/* The frames on one side of the site. A framework that calls the application is left out. */
static void put_chain(struct page *page, const char *label, const struct stack *stack, u32 from,
		      u32 to, u32 most)
{
	const struct frame *site = from ? stack->frames[from - 1] : NULL;
	bool own_only = site && site->role == ROLE_APPLICATION && site->line;
	u32 shown = 0;

	for (u32 i = from; i < to && shown <= most; i++) {
		const struct frame *frame = stack->frames[i];
		bool has_place = frame->role == ROLE_APPLICATION && frame->line;

		if (frame_is_folded(frame) || (own_only && frame->role == ROLE_LIBRARY))
			continue;
		if (!shown)
			page_label(page, label);
		page_add_whole(page, INK_PLAIN, shown ? " " : "", "%s%s%s%s%s", shown ? "<- " : "",
			       shown == most ? "..." : frame_name(frame),
			       has_place && shown < most ? " (" : "",
			       has_place && shown < most ? site_label(frame) : "",
			       has_place && shown < most ? ")" : "");
		shown++;
	}
	if (shown)
		page_end_line(page);
}

static void put_stack(struct page *page, const struct analysis *analysis, const struct cause *cause)
{
	const struct stack *stack = cause->stack;
	u32 site = 0;

	if (!cause->site)
		return;
	while (stack->frames[site] != cause->site)
		site++;
	put_chain(page, "in", stack, 0, site, MOST_CALLERS / 2);
	put_site(page, analysis, cause->site);
	put_chain(page, "via", stack, site + 1, stack->depth, MOST_CALLERS);
}

static void put_wakers(struct page *page, const struct cause *cause)
{
	for (const struct cause *link = cause; link; link = link->meanwhile) {
		g_autofree char *phrase = waker_phrase(link);

		if (phrase && waker_is_telling(cause, link))
			put_field(page, link == cause ? "woken" : "",
				  text_interned("by %s", phrase));
	}
}

/* A child that hangs has woken nobody, and its own wait is the reason. */
static void put_child(struct page *page, const struct finding *finding)
{
	const struct finding *heaviest = finding->under->len ? finding->under->pdata[0] : NULL;
	g_autofree char *phrase = NULL;

	if (!heaviest || finding->cause->meanwhile || 5 * heaviest->total_ns < finding->total_ns)
		return;
	phrase = placed_phrase(heaviest->cause);
	put_field(page, "child",
		  text_interned("%s was %s", heaviest->worst_thread->info->name, phrase));
}

static void put_finding(struct page *page, const struct analysis *analysis, const char *rank,
			const struct finding *finding)
{
	const struct thread_info *worst = finding->worst_thread->info;

	put_figures(page, rank, finding);
	put_field(page, "why", finding->idle_reason);
	put_resource(page, finding);
	put_stack(page, analysis, finding->cause);
	if (analysis->leading_threads > 1 && !finding->cause->asynchronous) {
		page_label(page, "who");
		if (finding->thread_count > 1)
			page_add(page, INK_PLAIN, "%s threads; the most, %s, in ",
				 text_count(finding->thread_count).text,
				 text_percent(finding->worst_share).text);
		page_add(page, INK_PLAIN, "%s (%d)", worst->name, worst->tid);
		if (worst->process->service)
			page_add(page, INK_PLAIN, " of %s", worst->process->service);
		page_end_line(page);
	}
	if (!finding->idle_reason)
		put_wakers(page, finding->cause);
	put_child(page, finding);
	put_field(page, "note", finding->detail);
	if (finding->significant)
		put_field(page, "fix", finding->advice);
	page_end_line(page);
}

/* The time of children that are waited for is in their parents' already. */
static void put_overview(struct page *page, const struct analysis *analysis)
{
	struct totals totals = { 0 };
	double idle_ns = 0, wall_ns;

	for_each_pointer(struct thread_summary, thread, analysis->threads) {
		if (thread->nested)
			continue;
		totals_add(&totals, &thread->totals);
		idle_ns += (double)thread->idle_ns;
	}
	wall_ns = (double)totals.wall_ns;
	page_add(page, INK_PLAIN, "  on CPU %s   waiting for a CPU %s   blocked %s   idle %s",
		 share_of((double)totals.state_ns[STATE_ON_CPU], wall_ns).text,
		 share_of((double)totals.state_ns[STATE_RUNQUEUE], wall_ns).text,
		 share_of((double)totals.state_ns[STATE_BLOCKED] - idle_ns, wall_ns).text,
		 share_of(idle_ns, wall_ns).text);
	page_end_line(page);
	page_end_line(page);
}

static void put_heading(struct page *page, const struct analysis *analysis)
{
	g_autoptr(GString) facts = g_string_new(NULL);
	g_autofree char *target = NULL;
	g_autofree char *threads = threads_phrase(analysis);

	g_string_printf(facts, ", %s, %s", threads, text_duration(analysis->window_ns).text);
	if (analysis->start_ns)
		g_string_append_printf(facts, " from +%s", text_duration(analysis->start_ns).text);
	target = text_elided(analysis->profile->target ?: "", PAGE_COLUMNS - facts->len);
	page_add(page, INK_PLAIN, "%s%s", target, facts->str);
	page_end_line(page);
	page_end_line(page);
	page_add(page, analysis->verdict == VERDICT_IDLE ? INK_GREEN : INK_BOLD, "%s",
		 analysis->verdict_text);
	page_end_line(page);
	page_end_line(page);
}

/* Each process has a finding for its wait for a CPU, and one of each class tells the story. */
static void put_findings(struct page *page, const struct analysis *analysis)
{
	guint shown = 0, also_starved = 0, starved_classes = 0;
	bool upstream_shown = false;
	u64 rest_ns = 0;

	for (guint i = 0; i < analysis->findings->len; i++) {
		const struct finding *finding = analysis->findings->pdata[i];
		enum wait_class class = finding->cause->class;
		bool is_upstream = finding->cause->asynchronous && finding->significant;
		bool repeats = starved_classes & 1U << class;

		/* A loop's small stalls can outrank the first slow upstream, and must not hide it.
		 */
		if ((shown < MOST_FINDINGS || (is_upstream && !upstream_shown)) && !repeats &&
		    (finding->significant || finding->share >= LEAST_SHARE)) {
			put_finding(page, analysis, text_count(i + 1).text, finding);
			starved_classes |= (guint)(class_state(class) == STATE_RUNQUEUE) << class;
			upstream_shown |= is_upstream;
			shown++;
			continue;
		}
		also_starved += repeats && finding->significant;
		rest_ns += finding->cause->asynchronous ? 0 : finding->total_ns;
	}
	if (also_starved) {
		page_add(page, INK_PLAIN, "%s more process%s also short of CPU time.",
			 text_count(also_starved).text, also_starved == 1 ? " is" : "es are");
		page_end_line(page);
	}
	if (shown == analysis->findings->len)
		return;
	page_add(page, INK_FAINT, "%s smaller finding%s, %s of thread time: see --format json.",
		 text_count(analysis->findings->len - shown).text,
		 text_plural(analysis->findings->len - shown), text_duration(rest_ns).text);
	page_end_line(page);
}

static void put_idle(struct page *page, const struct analysis *analysis)
{
	const GPtrArray *idle = analysis->idle;

	page_end_line(page);
	page_add(page, INK_BOLD, "Set apart as idle:%s", idle->len ? "" : " nothing.");
	page_end_line(page);
	for (guint i = 0; i < MIN(idle->len, MOST_IDLE); i++) {
		if (!i)
			page_end_line(page);
		put_finding(page, analysis, "-", idle->pdata[i]);
	}
	if (idle->len > MOST_IDLE) {
		page_add(page, INK_FAINT, "%u more: see --format json.", idle->len - MOST_IDLE);
		page_end_line(page);
	}
}

static void mention_idle(struct page *page, const struct analysis *analysis)
{
	for_each_pointer(struct finding, finding, analysis->idle) {
		if (finding->worst_thread->nested || finding->cause->asynchronous)
			continue;
		page_add(page, INK_FAINT, "Set apart as idle (see --show-idle): %s.",
			 finding->idle_reason);
		page_end_line(page);
		return;
	}
}

static void put_stall(struct page *page, const struct analysis *analysis,
		      const struct stall_summary *summary)
{
	const struct stall *stall = &summary->stall;
	guint rank;

	page_add(page, INK_PLAIN, "   %s%s at +%s:", text_duration(stall->duration_ns).text,
		 stall->unfinished ? " so far" : "", text_duration(stall->start_ns).text);
	page->indent = strlen("      ");
	for (int state = STATE_BLOCKED, shown = 0; state >= 0; state--)
		if (stall->state_ns[state] > stall->duration_ns / 50)
			page_add(page, INK_PLAIN, "%s %s %s", shown++ ? "," : "",
				 text_duration(stall->state_ns[state]).text,
				 (const char *[]){ "CPU", "runqueue", "blocked" }[state]);
	if (stall->ready)
		page_add(page, INK_PLAIN, "; %u waiting", stall->ready);
	if (g_ptr_array_find(analysis->findings, summary->finding, &rank))
		page_add_whole(page, INK_PLAIN, " ", "(finding %u)", rank + 1);
	page_end_line(page);
}

static void put_loops(struct page *page, const struct analysis *analysis)
{
	const struct loop_summary *loops = &analysis->loops;
	double turns = 0;

	if (!loops->count)
		return;
	for (int i = 0; i < TURN_LENGTHS; i++)
		turns += (double)loops->lengths[i];
	turns = MAX(turns, (double)loops->stall_count);
	page_add(page, INK_BOLD, "Event loop%s: ", text_plural(loops->count));
	page_add(page, INK_PLAIN, "%s turn%s, %s stall%s over %s", text_count(turns).text,
		 text_plural(turns), text_count((double)loops->stall_count).text,
		 text_plural((double)loops->stall_count),
		 text_duration(analysis->profile->stall_ns).text);
	if (loops->stall_count)
		page_add(page, INK_PLAIN, ", held up %s of the time",
			 share_of((double)loops->stalled_ns, (double)loops->wall_ns).text);
	page_add(page, INK_PLAIN, ".");
	page_end_line(page);
	for (guint i = 0; i < MIN(loops->stalls->len, MOST_STALLS); i++)
		put_stall(page, analysis, &g_array_index(loops->stalls, struct stall_summary, i));
}

static void put_notices(struct page *page, const struct analysis *analysis)
{
	if (analysis->estimated) {
		page_add(page, INK_FAINT, "~ marks an estimate: short waits were sampled.");
		page_end_line(page);
	}
	for_each_pointer(char, notice, analysis->notices) {
		page_add(page, INK_YELLOW, "Note: ");
		page_add(page, INK_PLAIN, "%s", notice);
		page_end_line(page);
	}
}

void text_write(FILE *out, const struct analysis *analysis, const struct output_options *options)
{
	struct page page = { .out = out, .colour = options->colour };

	put_heading(&page, analysis);
	if (analysis->profile->whole_machine)
		text_put_services(&page, analysis);
	else
		put_overview(&page, analysis);
	put_findings(&page, analysis);
	put_loops(&page, analysis);
	if (options->show_idle)
		put_idle(&page, analysis);
	else
		mention_idle(&page, analysis);
	put_notices(&page, analysis);
}
