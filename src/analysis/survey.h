/* What each process and its threads did in all: the facts that the rules of idleness go by. */
#pragma once

#include "analysis/steps.h"

/* What the processes of an analysis are to each other. */
struct relations {
	struct standing *standings; /* private */
	GHashTable *intake_sites;   /* where connections or queued work are taken */
	GHashTable *awaited_sites;  /* where a thread was while another waited; each survey adds */
};

/* Of one thread. */
struct habits {
	u64 child_ns, sleep_ns;
	double child_waits, sleeps;
	bool takes_requests;
	double arrivals;
};

/* Of one process. */
struct survey {
	const struct analysis *analysis;
	struct relations *relations;
	const GPtrArray *threads;
	struct habits *habits; /* of each of those */
	bool stuck;	       /* all have long been waiting, and none for the world outside */
	bool deadlocked, only_joins, has_run, listens;
	bool has_server_below, has_children;
	bool is_worker; /* its parent may have work for it */
	u64 life_ns;
	guint loops;
	guint joiners;	       /* threads that only wait for the others to end */
	double arrivals;       /* the waits for requests of the thread that had most */
	GHashTable *amid_work; /* see parked_amid_work() */
	GHashTable *sleepers;  /* how many threads sleep at each site */
};

struct relations *relations_new(const struct analysis *analysis);
void relations_free(struct relations *relations);

struct survey *survey_new(const struct analysis *analysis, struct relations *relations,
			  const struct process_info *process, const GPtrArray *threads);
void survey_free(struct survey *survey);

static inline bool is_throughout(double part_ns, double whole_ns)
{
	return part_ns >= THROUGHOUT * whole_ns;
}

static inline bool fills_its_thread(const struct portion *portion)
{
	return is_throughout((double)portion->total_ns, (double)portion->thread->totals.wall_ns);
}

static inline bool has_run(const struct thread_summary *thread)
{
	return thread->totals.state_ns[STATE_ON_CPU] > 0;
}
