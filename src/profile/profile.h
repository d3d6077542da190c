/*
 * The one model of what was seen, live or recorded. The window is cut into slices of about a
 * second, and all figures are rows that belong to one slice and add up. Rows are in slice order,
 * and those of a sealed slice never change until they are folded. Strings are interned.
 */
#pragma once

#include "profile/cause.h"

#define TURN_LENGTHS 24 /* bucket n counts turns under 2^(n + 10) ns; the last has no limit */
#define SOURCE_CONTEXT_LINES 3

struct process_info {
	u32 index; /* in profile->processes */
	pid_t pid;
	const struct process_info *parent; /* NULL unless that is traced too; it comes earlier */
	const char *name, *command;	   /* never NULL */
	const char *runtime;		   /* "python", "go" and so on, or NULL */
	const char *service; /* for a whole machine: a unit, a cgroup, KERNEL_SERVICE or NULL */
	/* How long a thread of an ancestor waited for it; and the longest such wait. */
	u64 awaited_ns;
	const struct cause *awaited_by;
	const struct thread_info *awaiter;
	u32 changed; /* the last slice in which any of the above did */
};

enum loop_kind {
	LOOP_NONE,
	LOOP_OWN,
	LOOP_SHARED, /* threads take turns to poll, so one that is busy holds nothing up */
};

struct thread_info {
	u32 index; /* in profile->threads */
	pid_t tid;
	const struct process_info *process;
	const char *name;
	const char *affinity; /* the CPUs that it may use, as "0-3,8" */
	u32 cpus_allowed;
	u32 lives; /* 1, unless short-lived threads have had this entry in turn */
	enum loop_kind loop;
	u32 changed;
};

/* A thread's exact totals. Signed, as a slice may correct how the last split an open wait. */
struct totals {
	s64 wall_ns;
	s64 state_ns[STATE_COUNT];
	s64 preempted_ns, throttled_ns; /* parts of the runqueue time; the rest is wake-up delay */
	s64 waits, preemptions, migrations;
};

struct usage {
	u32 slice, thread;
	struct totals totals;
};

enum tally_flag {
	TALLY_ESTIMATED = 1 << 0, /* weighted back from a sample */
	TALLY_CLIPPED = 1 << 1,	  /* it began before the window */
	/* A piece of a wait still going on: it is counted only by a stretch that ends here. */
	TALLY_UNFINISHED = 1 << 2,
};

/* Waits of about one length. A long wait's time is shared between the slices that it spans. */
struct tally {
	u32 slice, thread;
	const struct cause *cause;
	u16 bucket; /* of the whole wait's length; 0 in a row that counts no waits */
	u16 flags;
	u32 stalls;   /* of which this cause was the greatest part */
	double count; /* of waits, or of samples for CLASS_ON_CPU */
	u64 total_ns, max_ns;
	u64 stalled_ns; /* spent inside stalls */
};

/* The turns of one thread's event loop. */
struct turns {
	u32 slice, thread;
	u32 stalls; /* that ended */
	u32 lengths[TURN_LENGTHS];
	u64 stalled_ns;
};

struct stall {
	u32 slice, thread;
	u64 start_ns; /* from the window's start */
	u64 duration_ns;
	u64 state_ns[STATE_COUNT];
	u32 ready;		   /* descriptors kept waiting */
	bool unfinished;	   /* as for TALLY_UNFINISHED */
	const struct cause *cause; /* its greatest part */
};

/* What limits the result. The counts run from the window's start. */
struct quality {
	u64 lost_events, gaps;
	u64 threshold_ns; /* waits under this were sampled; the highest so far */
	u64 own_cpu_ns;
};

/* One slice, with sums over all threads for drawing a timeline. They outlive folding. */
struct slice {
	u64 end_ns; /* from the window's start; the slice began where the last one ended */
	struct quality quality;
	u64 class_ns[CLASS_COUNT]; /* without what looked idle, or was asynchronous */
	u64 idle_ns, asynchronous_ns;
	u64 stalled_ns, worst_stall_ns;
	u32 stalls;
};

/* The lines around a site. */
struct source {
	const struct frame *site;
	u32 first_line;
	char **lines; /* NULL-terminated; hostile; it holds the site's own line */
};

struct profile {
	const char *target; /* as a heading: "nginx: worker process (10146)" */
	const char *host, *kernel;
	s64 started_at; /* microseconds since 1970 */
	u32 cpus;
	u64 stall_ns;	    /* turns over this are stalls; 0 if none were looked for */
	bool whole_machine; /* the target was --all */
	bool complete;	    /* the window was closed, and every open wait was read */
	u32 folded;	    /* the rows of slices before this one are merged, as slice 0 */
	u32 fence;	    /* but those from this slice on are merged apart, as this slice */

	GPtrArray *processes, *threads; /* process_info and thread_info */
	GArray *slices;			/* the sealed ones; rows may belong to the next already */
	GArray *usages, *tallies, *turns, *stalls;
	GPtrArray *sources;
	GPtrArray *notices; /* what the user must be told, in every output */

	GHashTable *source_of; /* private */
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);

/* A blank entry at the end of its table, with its index set. */
struct process_info *profile_add_process(struct profile *profile);
struct thread_info *profile_add_thread(struct profile *profile);

/* Adds to the open slice, whatever `tally->slice` says. Like rows are merged when it is sealed. */
void profile_add_tally(struct profile *profile, const struct tally *tally);

/* Takes `lines`. */
void profile_add_source(struct profile *profile, const struct frame *site, u32 first_line,
			char **lines);

/* Returns whether the notice is new. */
bool profile_add_notice(struct profile *profile, const char *text);

/* Closes the open slice, whose other rows are at the ends of their arrays, and sums it up. */
void profile_seal(struct profile *profile, u64 end_ns, const struct quality *quality);

/* Keeps memory flat: merges the rows of all but the last `keep` slices, at least 1. */
void profile_fold(struct profile *profile, u32 keep);

/* The lines around `site`, or NULL. */
const struct source *profile_source(const struct profile *profile, const struct frame *site);

/* The line of `site` itself without its indentation, or NULL. */
const char *profile_source_line(const struct profile *profile, const struct frame *site);

/* When a slice began, from the window's start. For slices->len, when the last ended. */
u64 profile_slice_start(const struct profile *profile, u32 slice);

/* The sums of slices `from` up to `to` as one slice, without its `quality`. */
struct slice profile_sum_slices(const struct profile *profile, u32 from, u32 to);

/* The position of the first row of `slice` or later, in one of the profile's arrays of rows. */
guint profile_first_row(const GArray *rows, u32 slice);

void totals_add(struct totals *sum, const struct totals *more);

/* Lengths fall in 16 buckets for each doubling, so a bucket's middle is within 3% of them all. */
u16 bucket_of(u64 ns);
u64 bucket_middle(u16 bucket);

/* What the turns in a bucket of `struct turns` are shorter than; 0 for the last. */
static inline u64 turn_length_limit(int bucket)
{
	return bucket < TURN_LENGTHS - 1 ? UINT64_C(1024) << bucket : 0;
}
