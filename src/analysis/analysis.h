/* What a stretch of a profile means: findings, idleness, stalls and the verdict. */
#pragma once

#include "profile/profile.h"

struct selection {
	u32 from, to; /* slices; `from` is 0, profile->fence, or no earlier than profile->folded */
	/* Either narrows the analysis to itself. */
	const struct process_info *process;
	const struct thread_info *thread;
};

struct thread_summary {
	const struct thread_info *info;
	struct totals totals;
	u64 idle_ns;
	GPtrArray *portions;
	bool deadlocked;   /* the threads or goroutines of its process wait for each other */
	bool in_busy_pool; /* with the other threads of its program, it keeps a CPU busy */
	bool nested; /* its process's time stands under the finding of an ancestor that waits */
};

/*
 * All of one thread's time under one cause. Estimates are scaled so that the portions which are
 * not asynchronous add up to the threads' exact on-CPU, runqueue and blocked times.
 */
struct portion {
	struct thread_summary *thread;
	const struct cause *cause;
	u64 total_ns, max_ns, stalled_ns;
	u64 estimated_ns; /* a part of total_ns */
	double count;
	u64 sampled_lengths; /* a bit for each bucket that estimated_ns rests on */
	u32 stalls;
	bool open, ongoing;
	bool uncounted;		 /* its time is in its finding, and its count and lengths are not */
	const char *idle_reason; /* NULL unless it counts as idle */
	struct finding *finding; /* NULL for computing that holds nothing up */
};

struct histogram_bar {
	u16 bucket; /* see bucket_middle() */
	double count;
};

/* One of the resources in a finding. */
struct variant {
	const char *resource;
	u64 total_ns;
	double count;
};

/* One (class, resource, site). */
struct finding {
	/* The heaviest cause at the heaviest resource and site, with the likeliest waker. */
	const struct cause *cause;
	/* The same in every analysis of one profile, to follow a finding through changes of rank.
	 */
	u64 identity;
	u64 total_ns, p50_ns, p99_ns, max_ns; /* computing has no percentiles: they are 0 */
	double count;
	double share; /* of the wall time of the threads involved; of the window if asynchronous */
	u64 stalled_ns;
	u32 stalls;
	u32 thread_count;
	const struct thread_summary *worst_thread;
	double worst_share; /* of that thread's wall time */
	bool estimated;
	bool open, ongoing; /* a wait crosses either edge of the stretch; its end */
	bool significant;   /* enough for a verdict */
	const char *idle_reason;
	const char *advice;	/* NULL where there is nothing specific to say */
	char *detail;		/* one more sentence of facts, or NULL */
	GPtrArray *portions;	/* heaviest first */
	GArray *variants;	/* heaviest first */
	GArray *histogram;	/* of histogram_bar, shortest first */
	GPtrArray *under;	/* the findings of the children that it waits for, heaviest first */
	struct finding *parent; /* the finding that it stands under, or NULL */
	int tier;		/* ranks before rank_ns does */
	u64 rank_ns;
};

/* The processes of one unit or cgroup; where they have none, of one name. */
struct service {
	const char *name;
	u32 threads;
	u32 worst; /* the rank of its first finding, from 1; 0 for none */
	u64 on_cpu_ns;
	u64 runqueue_ns,
		blocked_ns; /* without idle waits, or those of children that it waits for */
};

enum verdict_kind {
	VERDICT_IDLE,
	VERDICT_BLOCKED,
	VERDICT_RUNQUEUE,
	VERDICT_ON_CPU,
	VERDICT_UPSTREAM,
};

struct stall_summary {
	struct stall stall;
	const struct finding *finding; /* or NULL */
};

/* All event loops together. */
struct loop_summary {
	u32 count; /* of threads with a loop of their own */
	u64 wall_ns, stalled_ns;
	u64 lengths[TURN_LENGTHS];
	u64 stall_count;
	GArray *stalls; /* of stall_summary, worst first; folding keeps only the worst */
};

/* It points into the profile, but never at its rows: it stays valid as the profile grows. */
struct analysis {
	const struct profile *profile;
	struct selection selection;
	u64 start_ns, window_ns;
	GPtrArray *threads; /* of thread_summary, in the order that they were first seen */
	GPtrArray *portions;
	u32 leading_threads; /* those that are not nested */

	/* Over all threads. The classes and idle_ns add up to totals.wall_ns. */
	struct totals totals;
	u64 class_ns[CLASS_COUNT];
	u64 idle_ns;

	GPtrArray *findings; /* worst first; those that stand under another are not here */
	GPtrArray *idle;
	GPtrArray *services; /* busiest first; only for a whole machine */
	struct loop_summary loops;
	enum verdict_kind verdict;
	char *verdict_text; /* holds the target's own names: not yet safe to print */

	struct quality quality; /* within the stretch */
	u64 stackless_ns;	/* off-CPU time that has no stack */
	u64 cut_stacks;		/* distinct stacks that hold a marker */
	bool estimated;		/* some waits were sampled */
	GPtrArray *notices;	/* the profile's, and a sentence on each loss: for every output */

	GPtrArray *owned; /* private */
};

/* The selection of every sealed slice. */
struct selection selection_whole(const struct profile *profile);

struct analysis *analysis_new(const struct profile *profile, const struct selection *selection);
void analysis_free(struct analysis *analysis);

/* The innermost frame that names a failure, or NULL. */
const struct frame *marker_in(const struct stack *stack);

/* The service that a process is in. NULL unless the profile is of a whole machine. */
const char *service_name(const struct profile *profile, const struct process_info *process);

/* What services are ranked by. */
u64 service_busy_ns(const struct service *service);

/* CPU time as a share of all that the machine's CPUs had. */
double machine_share(const struct analysis *analysis, u64 on_cpu_ns);

/* "idle", "blocked", "runqueue", "on_cpu" or "upstream". */
const char *verdict_name(enum verdict_kind kind);
