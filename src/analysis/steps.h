/* The steps of an analysis, in their order. Private to src/analysis. */
#pragma once

#include "analysis/analysis.h"

/* A share from which a finding decides the verdict, and one from which a thread is saturated. */
#define SIGNIFICANT_SHARE 0.05
#define SATURATED_SHARE 0.8

/* Waits that hold no thread need more: a health check can be outstanding a tenth of the time. */
#define ASYNCHRONOUS_SHARE 0.25

/* A wait that has this much of some time fills it. */
#define THROUGHOUT 0.9

/* What one step leaves for the next. */
struct workings {
	struct analysis *analysis;
	struct thread_summary **threads; /* by index; NULL for those left out */
	GPtrArray **processes;		 /* the thread summaries of each, by index; or NULL */
	GPtrArray *row_portions; /* for each tally of the stretch; NULL for those left out */
	GHashTable *portions;
};

void sum_threads(struct workings *workings);
void drop_idle_kernel_threads(struct workings *workings); /* a part of that */
void sum_portions(struct workings *workings);
void scale_portions(struct workings *workings);
void set_idle_apart(struct workings *workings);
void settle_upstreams(struct workings *workings);
void settle_goroutines(struct workings *workings);
void find_hung_handlers(struct workings *workings);
void group_findings(struct workings *workings);
void sum_findings(struct analysis *analysis);
void rank_findings(struct analysis *analysis);
void rank_slowest_stages(const struct analysis *analysis); /* a part of that, once sorted */
void explain_findings(struct analysis *analysis);
void rank_services(struct workings *workings);
void sum_loops(struct workings *workings);
void give_verdict(struct analysis *analysis);

/* The portion of a thread and a cause, which is added if it is new. */
struct portion *portion_of(struct workings *workings, struct thread_summary *thread,
			   const struct cause *cause);

/* Whether a tally's count holds in this stretch. */
bool tally_counts(const struct analysis *analysis, const struct tally *tally);

bool has_function(const struct stack *stack, const char *part); /* of its name */

/* The process that `parent` started, and that is or has started `process`; or NULL. */
const struct process_info *stage_of(const struct process_info *process,
				    const struct process_info *parent);

void thread_summary_free(void *thread);
bool is_saturated(const struct thread_summary *thread);

/* Whether all of its computing is a finding, and not only that inside stalls. */
bool computing_counts(const struct thread_summary *thread);

/* Whether its waits fall on whichever thread is at hand, as a goroutine's system calls do. */
bool roams_threads(const struct finding *finding);

/* Leaves one finding for a peer that is called by blocking. */
void drop_blocking_peers(struct analysis *analysis);

const char *finding_advice(const struct finding *finding, const struct analysis *analysis);
void rank_upstreams(const struct analysis *analysis);
bool may_be_long_poll(const struct finding *finding);
char *upstream_detail(const struct finding *finding);
char *finding_detail(const struct finding *finding, const struct analysis *analysis);

static inline bool is_blocked(const struct portion *portion)
{
	return class_state(portion->cause->class) == STATE_BLOCKED && !portion->cause->asynchronous;
}

/* In accept, in reading a client's next request, or in an event loop's own poll. */
static inline bool takes_requests(const struct portion *portion)
{
	return is_blocked(portion) && portion->cause->class == CLASS_NETWORK &&
	       portion->cause->idleness == IDLE_ALWAYS;
}

/* Short-lived threads share an entry, and this is their average. */
static inline u64 life_ns(const struct thread_summary *thread)
{
	return (u64)thread->totals.wall_ns / MAX(thread->info->lives, 1);
}

/* Keeps the bars in order. */
void histogram_add(GArray *histogram, u16 bucket, double count);
