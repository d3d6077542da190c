/* A difference for programs. docs/recordings.md lists the keys. */
#include <math.h>

#include "output/diff.h"
#include "output/json_values.h"

static json_t *run_json(const struct analysis *analysis, const struct side *total)
{
	return json_pack("{so sI s{ss so} sf so}", "target", json_text(analysis->profile->target),
			 "window_ns", (json_int_t)analysis->window_ns, "verdict", "kind",
			 verdict_name(analysis->verdict), "text", json_text(analysis->verdict_text),
			 "rate", total->rate, "notices", json_texts(analysis->notices));
}

static json_t *side_json(const struct side *side)
{
	const struct finding *finding = side->finding;

	if (!finding)
		return json_null();
	return json_pack("{so so sf sI sI sf so sb}", "resource",
			 json_text(finding->cause->resource), "site",
			 json_frame(finding->cause->site), "rate", side->rate, "total_ns",
			 (json_int_t)side->total_ns, "count", (json_int_t)llround(side->count),
			 "waits_per_second", side->waits_a_second, "mean_ns",
			 side->mean_ns ? json_integer(llround(side->mean_ns)) : json_null(),
			 "estimated", finding->estimated);
}

static json_t *change_json(const struct change *change)
{
	const struct cause *cause = change_side(change)->finding->cause;

	return json_pack("{ss ss sb sf so so}", "kind", change_name(change->kind), "class",
			 class_name(cause->class), "asynchronous", cause->asynchronous,
			 "regression_percent", 100 * change->regression, "before",
			 side_json(&change->before), "after", side_json(&change->after));
}

static json_t *regression_json(const struct difference *difference, const double *limit)
{
	const struct change *worst = difference_worst(difference);
	g_autofree char *text = worst->regression ? regression_phrase(difference, worst) : NULL;

	return json_pack("{sf so so sb}", "percent", 100 * worst->regression, "text",
			 json_text(text), "limit_percent",
			 limit ? json_real(100 * *limit) : json_null(), "failed",
			 limit && worst->regression > *limit);
}

void diff_json_write(FILE *out, const struct difference *difference, const double *limit)
{
	g_autofree char *summary = difference_summary(difference);
	json_t *changes = json_array();

	for_each_item(struct change, change, difference->changes)
		json_array_append_new(changes, change_json(change));
	json_put(out, json_pack("{si so so so so so}", "schema", 1, "summary", json_text(summary),
				"regression", regression_json(difference, limit), "before",
				run_json(difference->before, &difference->total.before), "after",
				run_json(difference->after, &difference->total.after), "changes",
				changes));
	fputc('\n', out);
}
