/* A difference for people. */
#include "analysis/phrases.h"
#include "output/diff.h"
#include "output/page.h"

#define MOST_CHANGES 20

static void start_line(struct page *page, enum ink ink, const char *word)
{
	page_add(page, ink, "%-7s ", word);
	page->indent = page->column;
}

static void put_run(struct page *page, const char *word, const struct analysis *analysis)
{
	g_autofree char *target = text_elided(analysis->profile->target, 60);

	start_line(page, INK_FAINT, word);
	page_add(page, INK_PLAIN, "%s, %s", target, text_duration(analysis->window_ns).text);
	page_end_line(page);
	start_line(page, INK_PLAIN, "");
	page_add(page, INK_PLAIN, "%s", analysis->verdict_text);
	page_end_line(page);
	for_each_pointer(char, notice, analysis->notices) {
		start_line(page, INK_PLAIN, "");
		page_add(page, INK_YELLOW, "%s", notice);
		page_end_line(page);
	}
}

static const char *about(const struct side *side)
{
	return side->finding && side->finding->estimated ? "~" : "";
}

/* "40/s of 23 ms". Interned. */
static const char *waits_text(const struct side *side)
{
	double often = side->waits_a_second;

	return text_interned(often < 0.95 ? "%s%.1g/s of %s" : "%s%.0f/s of %s", about(side), often,
			     text_duration(side->mean_ns).text);
}

static void put_figures(struct page *page, const struct change *change)
{
	static const enum ink inks[CHANGE_KINDS] = {
		[CHANGE_WENT] = INK_GREEN,   [CHANGE_CAME] = INK_RED,	[CHANGE_GREW] = INK_RED,
		[CHANGE_SHRANK] = INK_GREEN, [CHANGE_SAME] = INK_FAINT,
	};
	const struct side *before = &change->before, *after = &change->after;
	const struct cause *cause = change_side(change)->finding->cause;

	start_line(page, inks[change->kind], change_name(change->kind));
	page_add(page, INK_BOLD, "%s%s", class_name(cause->class),
		 cause->asynchronous ? " (async)" : "");
	page_add_whole(page, INK_PLAIN, "  ", "%s%s -> %s%s", about(before),
		       rate_text(before->rate).text, about(after), rate_text(after->rate).text);
	if (before->mean_ns && after->mean_ns)
		page_add_whole(page, INK_PLAIN, "   ", "waits: %s -> %s", waits_text(before),
			       waits_text(after));
	else if (change_side(change)->mean_ns)
		page_add_whole(page, INK_PLAIN, "   ", "waits: %s",
			       waits_text(change_side(change)));
	page_end_line(page);
}

static void put_change(struct page *page, const struct difference *difference,
		       const struct change *change)
{
	const struct analysis *run = change->after.finding ? difference->after : difference->before;
	const struct cause *cause = change_side(change)->finding->cause;
	g_autofree char *phrase = cause_phrase(cause);

	page_end_line(page);
	put_figures(page, change);
	start_line(page, INK_PLAIN, "");
	page_add_elided(page, INK_CYAN, phrase);
	page_end_line(page);
	if (!cause->site)
		return;
	start_line(page, INK_PLAIN, "");
	page_add_elided(page, INK_YELLOW, site_label(cause->site));
	if (profile_source_line(run->profile, cause->site))
		page_add_whole(page, INK_PLAIN, "  ", "%s",
			       profile_source_line(run->profile, cause->site));
	page_end_line(page);
}

void diff_text_write(FILE *out, const struct difference *difference, bool colour)
{
	g_autofree char *summary = difference_summary(difference);
	struct page page = { .out = out, .colour = colour };
	guint shown = 0;

	put_run(&page, "before", difference->before);
	put_run(&page, "after", difference->after);
	page_end_line(&page);
	page_add(&page, INK_BOLD, "%s", summary);
	page_end_line(&page);
	page_add(&page, INK_PLAIN, "All waiting, in thread time a second: %s -> %s.",
		 rate_text(difference->total.before.rate).text,
		 rate_text(difference->total.after.rate).text);
	page_end_line(&page);
	for_each_item(struct change, change, difference->changes) {
		if (shown < MOST_CHANGES &&
		    MAX(change->before.rate, change->after.rate) >= LEAST_RATE) {
			put_change(&page, difference, change);
			shown++;
		}
	}
	if (shown == difference->changes->len)
		return;
	page_end_line(&page);
	page_add(&page, INK_FAINT, "%u smaller; --format json lists all.",
		 difference->changes->len - shown);
	page_end_line(&page);
}
