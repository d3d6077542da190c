/* The one sentence that a report opens with. */
#include "analysis/phrases.h"
#include "analysis/steps.h"
#include "common/text.h"

/* Below this share of its time, a loop's trouble is better told by its stalls. */
#define STEADY_SHARE 0.25

const char *verdict_name(enum verdict_kind kind)
{
	static const char *const names[] = { "idle", "blocked", "runqueue", "on_cpu", "upstream" };

	return names[kind];
}

/* With several workers, the worst is named. */
static char *subject_of(const struct analysis *analysis, const struct finding *finding)
{
	const struct thread_info *thread = finding->worst_thread->info;
	bool is_main = thread->tid == thread->process->pid;
	bool is_loop = thread->loop == LOOP_OWN;
	g_autofree char *name = g_strdup_printf("%s%s (%s %d)", is_main ? "" : "thread ",
						thread->name, is_main ? "pid" : "tid", thread->tid);
	GString *subject = g_string_new(NULL);

	if (is_loop && analysis->loops.count == 1 && !analysis->profile->whole_machine)
		g_string_assign(subject, "the event loop");
	else if (is_loop)
		g_string_printf(subject, "the event loop of %s", name);
	else if (analysis->leading_threads > 1)
		g_string_printf(subject, "%s%s", is_main ? "process " : "", name);
	else
		g_string_assign(subject, is_main ? "the process" : "the thread");
	if (thread->process->service)
		g_string_append_printf(subject, " in %s", thread->process->service);
	if (finding->thread_count > 1)
		g_string_append_printf(subject, ", the worst of %s,",
				       text_count(finding->thread_count).text);
	return g_string_free(subject, FALSE);
}

static u64 worst_stall_of(const struct analysis *analysis, const struct finding *finding)
{
	for_each_item(struct stall_summary, stall, analysis->loops.stalls)
		if (stall->finding == finding)
			return stall->stall.duration_ns;
	return 0;
}

static bool is_stuck(const struct finding *finding)
{
	const struct totals *totals = &finding->worst_thread->totals;

	return finding->open && totals->state_ns[STATE_BLOCKED] == totals->wall_ns;
}

/* Whoever holds a lock or owes a result is followed to the last line of the application's code. */
static char *blamed_phrase(const struct cause *cause)
{
	g_autofree char *phrase = placed_phrase(cause);
	g_autofree char *waker = NULL;
	const struct cause *last = NULL;

	for (const struct cause *link = cause; link->meanwhile; link = link->meanwhile) {
		const struct cause *was = link->meanwhile;

		if (was->site && was->site->role == ROLE_APPLICATION && was->site->line &&
		    !was->idleness)
			last = link;
	}
	if (cause->class == CLASS_LOCK && last)
		waker = waker_phrase(last);
	return waker ? g_strdup_printf("%s, behind %s", phrase, waker) : g_steal_pointer(&phrase);
}

static const char *hot_spot(const struct cause *cause)
{
	const struct frame *site = cause->site;

	if (!site || site->role == ROLE_MARKER)
		return "";
	/* Code that a runtime has generated has no name, and the site is only what entered it. */
	for (u32 i = 0; cause->stack->frames[i] != site; i++)
		if (cause->stack->frames[i]->role == ROLE_MARKER && !site->line)
			return ", most in code that has no name";
	return text_interned(", most at %s", site_label(site));
}

static char *pool_trouble(const struct analysis *analysis, const struct finding *finding)
{
	const char *name = finding->worst_thread->info->process->name;
	double on_cpu_ns = 0;

	for_each_pointer(struct thread_summary, thread, analysis->threads)
		if (thread->info->process->name == name)
			on_cpu_ns += (double)thread->totals.state_ns[STATE_ON_CPU];
	return g_strdup_printf("the threads of %s together keep %.1f CPUs busy%s.", name,
			       fraction_of(on_cpu_ns, (double)analysis->window_ns),
			       hot_spot(finding->cause));
}

static char *trouble(const struct analysis *analysis, const struct finding *finding)
{
	const struct totals *totals = &finding->worst_thread->totals;
	g_autofree char *subject = subject_of(analysis, finding);
	g_autofree char *phrase = blamed_phrase(finding->cause);
	const char *share = text_interned("%s", text_percent(finding->worst_share).text);
	u64 worst_stall_ns = worst_stall_of(analysis, finding);

	if (finding->cause->class == CLASS_ON_CPU && is_saturated(finding->worst_thread))
		return g_strdup_printf(
			"%s computes %s of the time%s.", subject,
			text_percent(fraction_of((double)totals->state_ns[STATE_ON_CPU],
						 (double)totals->wall_ns))
				.text,
			hot_spot(finding->cause));
	if (finding->cause->class == CLASS_ON_CPU && finding->worst_thread->in_busy_pool &&
	    !worst_stall_ns)
		return pool_trouble(analysis, finding);
	if (worst_stall_ns &&
	    (finding->worst_share < STEADY_SHARE || finding->cause->class == CLASS_ON_CPU))
		return g_strdup_printf(
			"%s stalled %s, for %s%s, %s.", subject,
			finding->stalls > 1
				? text_interned("%s times", text_count(finding->stalls).text)
				: "once",
			finding->stalls > 1 ? "up to " : "", text_duration(worst_stall_ns).text,
			phrase);
	if (finding->cause->class == CLASS_RUNQUEUE && finding->variants->len > 1 &&
	    2 * g_array_index(finding->variants, struct variant, 0).total_ns < finding->total_ns)
		return g_strdup_printf("%s waits for a CPU %s of the time, behind many others, and "
				       "most of all %s.",
				       subject, share, finding->cause->resource);
	if (roams_threads(finding) && !is_stuck(finding))
		return g_strdup_printf(
			"goroutines are blocked for %s of each second, %s.",
			text_duration((u64)(fraction_of((double)finding->total_ns,
							(double)analysis->window_ns) *
					    NS_PER_S))
				.text,
			phrase);
	if (finding->worst_thread->deadlocked && finding->ongoing)
		return g_strdup_printf("This looks like a deadlock: %s is %s, and no other thread "
				       "can wake it.",
				       subject, phrase);
	if (is_stuck(finding))
		return g_strdup_printf("%s was blocked for the whole window, %s.", subject, phrase);
	return g_strdup_printf("%s is %s %s of the time, %s.", subject,
			       analysis->verdict == VERDICT_RUNQUEUE ? "kept off the CPU"
								     : "blocked",
			       share, phrase);
}

/* "one request is", "2.5 goroutines are" */
static const char *waiters_are(const struct finding *finding, int decimals)
{
	const char *number = text_interned("%.*f", decimals, finding->share);

	if (g_ascii_strtod(number, NULL) == 1)
		return text_interned("one %s is", waiter_name(finding->cause));
	return text_interned("%s %ss are", number, waiter_name(finding->cause));
}

static char *upstream_trouble(const struct finding *finding)
{
	g_autofree char *phrase = placed_phrase(finding->cause);
	const char *median =
		finding->p50_ns ? text_interned(" (p50 %s)", text_duration(finding->p50_ns).text)
				: "";

	if (finding->worst_thread->deadlocked && finding->cause->class == CLASS_LOCK)
		return g_strdup_printf("This looks like a deadlock: nothing moved, and %s %s.",
				       waiters_are(finding, 0), phrase);
	return g_strdup_printf(
		"No thread is held up, but on average %s%s %s%s.%s",
		finding->estimated ? "about " : "", waiters_are(finding, finding->share < 10),
		phrase, median,
		may_be_long_poll(finding) ? " If that is a long poll, nothing is wrong." : "");
}

static char *health(const struct analysis *analysis)
{
	double wall_ns = (double)analysis->totals.wall_ns;

	if (!analysis->threads->len)
		return g_strdup("No traced thread was alive in this stretch.");
	return g_strdup_printf(
		"Nothing holds it up: it is idle %s of the time, and computes %s.",
		text_percent(fraction_of((double)analysis->idle_ns, wall_ns)).text,
		text_percent(fraction_of((double)analysis->class_ns[CLASS_ON_CPU], wall_ns)).text);
}

void give_verdict(struct analysis *analysis)
{
	static const enum verdict_kind by_state[STATE_COUNT] = { VERDICT_ON_CPU, VERDICT_RUNQUEUE,
								 VERDICT_BLOCKED };
	const struct finding *first = analysis->findings->len ? analysis->findings->pdata[0] : NULL;
	g_autofree char *text = NULL;

	if (!first || !first->significant) {
		analysis->verdict = VERDICT_IDLE;
		analysis->verdict_text = health(analysis);
	} else if (first->cause->asynchronous) {
		analysis->verdict = VERDICT_UPSTREAM;
		analysis->verdict_text = upstream_trouble(first);
	} else {
		analysis->verdict = by_state[class_state(first->cause->class)];
		text = trouble(analysis, first);
		analysis->verdict_text = g_strconcat(analysis->verdict == VERDICT_ON_CPU
							     ? "This is not an off-CPU problem: "
							     : "",
						     text, NULL);
		analysis->verdict_text[0] = g_ascii_toupper(analysis->verdict_text[0]);
	}
}
