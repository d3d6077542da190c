#include "analysis/difference.h"

#include <math.h>

#include "analysis/matching.h"
#include "analysis/phrases.h"
#include "common/text.h"

/* Two runs of one program differ by about this much. */
#define SAME_WITHIN 0.1

static void side_measure(struct side *side, const struct analysis *analysis)
{
	double window_ns = MAX(analysis->window_ns, 1);
	bool waits = side->finding && side->finding->cause->class != CLASS_ON_CPU;

	side->rate = side->total_ns / window_ns;
	side->waits_a_second = waits ? side->count * NS_PER_S / window_ns : 0;
	side->mean_ns = waits && side->count ? side->total_ns / MAX(side->count, 1) : 0;
}

static double gain(const struct change *change)
{
	return change->after.rate - change->before.rate;
}

static void change_measure(struct change *change, const struct difference *difference)
{
	side_measure(&change->before, difference->before);
	side_measure(&change->after, difference->after);
	if (!change->before.finding != !change->after.finding)
		change->kind = change->before.finding ? CHANGE_WENT : CHANGE_CAME;
	else if (fabs(gain(change)) <= SAME_WITHIN * change->before.rate)
		change->kind = CHANGE_SAME;
	else
		change->kind = gain(change) > 0 ? CHANGE_GREW : CHANGE_SHRANK;
}

const struct side *change_side(const struct change *change)
{
	return change->after.finding ? &change->after : &change->before;
}

/* Whether it is the program's own doing, and holds a thread up. */
static bool counts_in_total(const struct difference *difference, const struct change *change)
{
	const struct finding *finding = change_side(change)->finding;

	/* Any shared machine has some, and it differs from run to run. */
	if (finding->cause->class == CLASS_RUNQUEUE)
		return difference->before->verdict == VERDICT_RUNQUEUE ||
		       difference->after->verdict == VERDICT_RUNQUEUE;
	if (finding->cause->class == CLASS_ON_CPU)
		return finding->stalls;
	return !finding->cause->asynchronous;
}

static double share_of_total(const struct difference *difference, double rate)
{
	return rate < LEAST_RATE ? 0 : rate / MAX(difference->total.before.rate, LEAST_RATE);
}

/*
 * A thread that always waits has the same total however slow it gets, and when one of its waits is
 * mended the others take up the room. So one wait is worse only if it is new, or lasts longer.
 */
static double regression_of(const struct difference *difference, const struct change *change)
{
	const struct side *before = &change->before, *after = &change->after;

	if (!counts_in_total(difference, change) &&
	    !(before->finding && before->finding->cause->asynchronous))
		return 0;
	if (change->kind == CHANGE_CAME)
		return difference->total.kind == CHANGE_SHRANK
			       ? 0
			       : share_of_total(difference, after->rate);
	if (change->kind == CHANGE_SHRANK || !before->mean_ns || !after->mean_ns ||
	    after->rate * (1 - before->mean_ns / after->mean_ns) < LEAST_RATE)
		return 0;
	return after->mean_ns / before->mean_ns - 1;
}

static int compare_changes(gconstpointer left, gconstpointer right)
{
	double a = fabs(gain(left)), b = fabs(gain(right));

	return (a < b) - (a > b);
}

struct difference *difference_new(const struct analysis *before, const struct analysis *after)
{
	struct difference *difference = g_new(struct difference, 1);
	struct change *total = &difference->total;

	*difference = (struct difference){ .before = before,
					   .after = after,
					   .changes = findings_match(before, after) };
	for_each_item(struct change, change, difference->changes) {
		change_measure(change, difference);
		if (counts_in_total(difference, change)) {
			total->before.total_ns += change->before.total_ns;
			total->after.total_ns += change->after.total_ns;
		}
	}
	change_measure(total, difference);
	total->regression = share_of_total(difference, gain(total));
	for_each_item(struct change, change, difference->changes)
		change->regression = regression_of(difference, change);
	g_array_sort(difference->changes, compare_changes);
	return difference;
}

void difference_free(struct difference *difference)
{
	g_array_unref(difference->changes);
	g_free(difference);
}

const struct change *difference_worst(const struct difference *difference)
{
	const struct change *worst = &difference->total;

	for_each_item(struct change, change, difference->changes)
		if (change->regression > worst->regression)
			worst = change;
	return worst;
}

const char *change_name(enum change_kind kind)
{
	static const char *const names[CHANGE_KINDS] = {
		[CHANGE_WENT] = "went",	    [CHANGE_CAME] = "came", [CHANGE_GREW] = "grew",
		[CHANGE_SHRANK] = "shrank", [CHANGE_SAME] = "same",
	};

	return names[kind];
}

/* "pipe wait at handler.lua:5". Interned. */
static const char *subject_of(const struct change *change)
{
	const struct cause *cause = change_side(change)->finding->cause;
	const char *what =
		cause->class == CLASS_ON_CPU
			? "computing"
			: text_interned("%s%s wait", cause->asynchronous ? "asynchronous " : "",
					class_name(cause->class));

	if (!cause->site || class_state(cause->class) == STATE_RUNQUEUE)
		return what;
	return text_interned("%s at %s", what, site_label(cause->site));
}

struct figure rate_text(double rate)
{
	struct figure figure = text_duration(MIN(rate, 1e9) * NS_PER_S);

	g_strlcat(figure.text, "/s", sizeof(figure.text));
	return rate ? figure : (struct figure){ "0" };
}

char *regression_phrase(const struct difference *difference, const struct change *change)
{
	const struct side *before = &change->before, *after = &change->after;

	if (change == &difference->total)
		return g_strdup_printf("Waiting grew from %s to %s.", rate_text(before->rate).text,
				       rate_text(after->rate).text);
	if (change->kind == CHANGE_CAME)
		return g_strdup_printf("The %s is new, and takes %s.", subject_of(change),
				       rate_text(after->rate).text);
	return g_strdup_printf("The %s now lasts %s, up from %s.", subject_of(change),
			       text_duration(after->mean_ns).text,
			       text_duration(before->mean_ns).text);
}

/* What holds a thread is the greater news. So is a wait that went, over one that took its room. */
static double news_in(const struct difference *difference, const struct change *change)
{
	double news = fabs(gain(change));

	if (change->kind == CHANGE_SAME)
		return change->regression > SAME_WITHIN ? LEAST_RATE : 0;
	if (news < LEAST_RATE)
		return 0;
	if (!counts_in_total(difference, change))
		news = MIN(news, 1) / 10;
	return change->kind == CHANGE_WENT || change->kind == CHANGE_CAME ? 2 * news : news;
}

char *difference_summary(const struct difference *difference)
{
	const struct change *best = NULL;

	for_each_item(struct change, change, difference->changes)
		if (news_in(difference, change) > (best ? news_in(difference, best) : 0))
			best = change;
	if (!best)
		return g_strdup("No wait changed much.");
	if (best->kind == CHANGE_WENT)
		return g_strdup_printf("The %s is gone: it took %s.", subject_of(best),
				       rate_text(best->before.rate).text);
	if (best->kind == CHANGE_CAME || best->kind == CHANGE_SAME)
		return regression_phrase(difference, best);
	return g_strdup_printf("The %s %s from %s to %s.", subject_of(best),
			       change_name(best->kind), rate_text(best->before.rate).text,
			       rate_text(best->after.rate).text);
}
