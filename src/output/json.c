/* The report as JSON, written row by row so that memory does not grow with its size. */
#include <math.h>

#include "output/formats.h"
#include "output/json_values.h"

#define SCHEMA 1
#define MOST_STALLS 100

#define I(value) ((json_int_t)(value))

static json_t *integer_or_null(u64 value)
{
	return value ? json_integer(I(value)) : json_null();
}

static json_t *json_stack(const struct stack *stack)
{
	json_t *frames = json_array();

	for (u32 i = 0; i < stack->depth; i++)
		json_array_append_new(frames, json_frame(stack->frames[i]));
	return frames;
}

static json_t *json_waker(const struct cause *cause)
{
	const struct cause *was = cause->meanwhile;

	if (!cause->waker)
		return json_null();
	return json_pack("{so ss so}", "name", json_text(cause->waker), "kind",
			 waker_kind_name(cause->waker_kind), "was",
			 !was ? json_null()
			      : json_pack("{ss so so so}", "class", class_name(was->class),
					  "resource", json_text(was->resource), "site",
					  json_frame(was->site), "waker", json_waker(was)));
}

static json_t *json_variants(const struct finding *finding)
{
	json_t *variants = json_array();

	for_each_item(struct variant, variant, finding->variants)
		json_array_append_new(variants, json_pack("{so sI sI}", "resource",
							  json_text(variant->resource), "total_ns",
							  I(variant->total_ns), "count",
							  llround(variant->count)));
	return variants;
}

static json_t *json_finding(const struct analysis *analysis, const struct finding *finding)
{
	const struct cause *cause = finding->cause;
	json_t *under = json_array(), *object;

	for_each_pointer(struct finding, child, finding->under)
		json_array_append_new(under, json_finding(analysis, child));
	object = json_pack(
		"{ss so so so so sI sf sI so so so sb sb sb sI sI sI si so so so so so so}",
		"class", class_name(cause->class), "resource", json_text(cause->resource), "call",
		json_text(cause->call), "site", json_frame(cause->site), "source",
		json_text(profile_source_line(analysis->profile, cause->site)), "total_ns",
		I(finding->total_ns), "share", finding->share, "count", llround(finding->count),
		"p50_ns", integer_or_null(finding->p50_ns), "p99_ns",
		integer_or_null(finding->p99_ns), "max_ns", integer_or_null(finding->max_ns),
		"estimated", finding->estimated, "open", finding->open, "asynchronous",
		cause->asynchronous, "stalled_ns", I(finding->stalled_ns), "stalls",
		I(finding->stalls), "threads", I(finding->thread_count), "worst_tid",
		finding->worst_thread->info->tid, "advice", json_text(finding->advice), "detail",
		json_text(finding->detail), "waker", json_waker(cause), "variants",
		json_variants(finding), "stack", json_stack(cause->stack), "under", under);
	if (analysis->profile->whole_machine)
		json_object_set_new(object, "service",
				    json_text(service_name(analysis->profile,
							   finding->worst_thread->info->process)));
	if (finding->idle_reason)
		json_object_set_new(object, "reason", json_text(finding->idle_reason));
	return object;
}

static json_t *json_thread(const struct thread_summary *thread)
{
	const struct totals *totals = &thread->totals;
	const struct thread_info *info = thread->info;

	return json_pack(
		"{si si so sI sI sI sI sI sI sI sI sI sI sI so sb so so}", "pid",
		info->process->pid, "tid", info->tid, "name", json_text(info->name), "wall_ns",
		I(totals->wall_ns), "on_cpu_ns", I(totals->state_ns[STATE_ON_CPU]), "runqueue_ns",
		I(totals->state_ns[STATE_RUNQUEUE]), "blocked_ns",
		I(totals->state_ns[STATE_BLOCKED]), "idle_ns", I(thread->idle_ns), "waits",
		I(totals->waits), "preempted_ns", I(totals->preempted_ns), "throttled_ns",
		I(totals->throttled_ns), "preemptions", I(totals->preemptions), "migrations",
		I(totals->migrations), "lives", I(info->lives), "affinity",
		json_text(info->affinity), "event_loop", info->loop == LOOP_OWN, "command",
		json_text(info->process->command), "runtime", json_text(info->process->runtime));
}

static json_t *json_stall(const struct analysis *analysis, const struct stall_summary *summary)
{
	const struct stall *stall = &summary->stall;
	const struct thread_info *thread = analysis->profile->threads->pdata[stall->thread];
	guint rank;
	bool ranked = g_ptr_array_find(analysis->findings, summary->finding, &rank);

	return json_pack("{si sI sI sI sI sI sI sb ss so so so so}", "tid", thread->tid, "start_ns",
			 I(stall->start_ns), "duration_ns", I(stall->duration_ns), "blocked_ns",
			 I(stall->state_ns[STATE_BLOCKED]), "runqueue_ns",
			 I(stall->state_ns[STATE_RUNQUEUE]), "on_cpu_ns",
			 I(stall->state_ns[STATE_ON_CPU]), "ready", I(stall->ready), "open",
			 stall->unfinished, "class", class_name(stall->cause->class), "resource",
			 json_text(stall->cause->resource), "finding",
			 ranked ? json_integer(rank) : json_null(), "site",
			 json_frame(stall->cause->site), "stack", json_stack(stall->cause->stack));
}

static json_t *json_loops(const struct analysis *analysis)
{
	const struct loop_summary *loops = &analysis->loops;
	json_t *turns = json_array();

	for (int i = 0; i < TURN_LENGTHS; i++)
		if (loops->lengths[i])
			json_array_append_new(turns,
					      json_pack("{so sI}", "under_ns",
							integer_or_null(turn_length_limit(i)),
							"count", I(loops->lengths[i])));
	return json_pack("{sI sI sI sI so}", "count", I(loops->count), "threshold_ns",
			 I(analysis->profile->stall_ns), "wall_ns", I(loops->wall_ns), "stalled_ns",
			 I(loops->stalled_ns), "turns", turns);
}

static json_t *json_machine(const struct analysis *analysis)
{
	json_t *services = json_array();

	for_each_pointer(struct service, service, analysis->services)
		json_array_append_new(
			services,
			json_pack("{so sI sf sI sI sI so}", "name", json_text(service->name),
				  "threads", I(service->threads), "cpu_share",
				  machine_share(analysis, service->on_cpu_ns), "on_cpu_ns",
				  I(service->on_cpu_ns), "runqueue_ns", I(service->runqueue_ns),
				  "blocked_ns", I(service->blocked_ns), "finding",
				  service->worst ? json_integer(service->worst - 1) : json_null()));
	return json_pack("{sf so}", "cpu_share",
			 machine_share(analysis, analysis->totals.state_ns[STATE_ON_CPU]),
			 "services", services);
}

static json_t *json_quality(const struct analysis *analysis)
{
	const struct quality *quality = &analysis->quality;

	return json_pack("{sI sI sI sI sI sI so}", "lost_events", I(quality->lost_events), "gaps",
			 I(quality->gaps), "stackless_ns", I(analysis->stackless_ns), "cut_stacks",
			 I(analysis->cut_stacks), "threshold_ns", I(quality->threshold_ns),
			 "own_cpu_ns", I(quality->own_cpu_ns), "notices",
			 json_texts(analysis->notices));
}

static void put_member(FILE *out, const char *key, json_t *value)
{
	fprintf(out, ",\n \"%s\": ", key);
	json_put(out, value);
}

static void put_row(FILE *out, guint index, json_t *row)
{
	fputs(index ? ",\n  " : "\n  ", out);
	json_put(out, row);
}

static void put_findings(FILE *out, const char *key, const struct analysis *analysis,
			 const GPtrArray *findings)
{
	fprintf(out, ",\n \"%s\": [", key);
	for (guint i = 0; i < findings->len; i++)
		put_row(out, i, json_finding(analysis, findings->pdata[i]));
	fputs("]", out);
}

void json_write(FILE *out, const struct analysis *analysis,
		G_GNUC_UNUSED const struct output_options *options)
{
	const GArray *stalls = analysis->loops.stalls;

	fprintf(out, "{\"schema\": %d", SCHEMA);
	put_member(out, "target", json_text(analysis->profile->target));
	put_member(out, "start_ns", json_integer(I(analysis->start_ns)));
	put_member(out, "window_ns", json_integer(I(analysis->window_ns)));
	put_member(out, "cpus", json_integer(analysis->profile->cpus));
	put_member(out, "verdict",
		   json_pack("{ss so}", "kind", verdict_name(analysis->verdict), "text",
			     json_text(analysis->verdict_text)));
	if (analysis->profile->whole_machine)
		put_member(out, "machine", json_machine(analysis));
	put_findings(out, "findings", analysis, analysis->findings);
	put_findings(out, "idle", analysis, analysis->idle);
	fputs(",\n \"threads\": [", out);
	for (guint i = 0; i < analysis->threads->len; i++)
		put_row(out, i, json_thread(analysis->threads->pdata[i]));
	fputs("]", out);
	put_member(out, "loops", json_loops(analysis));
	put_member(out, "stall_count", json_integer(I(analysis->loops.stall_count)));
	fputs(",\n \"stalls\": [", out);
	for (guint i = 0; i < MIN(stalls->len, MOST_STALLS); i++)
		put_row(out, i,
			json_stall(analysis, &g_array_index(stalls, struct stall_summary, i)));
	fputs("]", out);
	put_member(out, "quality", json_quality(analysis));
	fputs("\n}\n", out);
}
