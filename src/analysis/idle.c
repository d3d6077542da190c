/* Decides which waits are idle, from how each looks and what the rest of its process does. */
#include <string.h>

#include "analysis/survey.h"
#include "profile/terms.h"

#define LAUNCHER_WAITS 3.5 /* to start the child, for it to end, and one that a signal cut */
#define LONG_SLEEP_NS (500 * NS_PER_MS)
#define SERVER_SLEEP_NS (90 * NS_PER_MS) /* beside threads or workers that listen */
#define TURN_LOCK_LINES 5
#define MOST_TICKS 2 /* a second: a listener that wakes no more often may only be timing out */

static bool is_short_lived(const struct survey *survey, const struct thread_summary *thread)
{
	return thread->info->lives > 1 ||
	       2 * (u64)thread->totals.wall_ns < survey->analysis->window_ns;
}

static bool is_waiting_for_work(const struct survey *survey, const struct portion *portion)
{
	const struct thread_summary *thread = portion->thread;
	bool is_main = thread->info->tid == thread->info->process->pid;
	const struct cause *waker_was = portion->cause->meanwhile;

	if ((survey->stuck && portion->ongoing) ||
	    g_hash_table_contains(survey->amid_work, portion))
		return false;
	/* A parent that has kept both ends of a pipe may be waiting for its child. */
	if (survey->has_children && !strcmp(portion->cause->group, GROUP_OF_OWN_PIPES))
		return false;
	/* With nobody to signal it, a condition with a timeout is a way to sleep. */
	if (is_main && survey->threads->len == 1 && !survey->has_children && !survey->is_worker &&
	    portion->cause->waker_kind == WAKER_TIMER &&
	    !strcmp(portion->cause->group, GROUP_OF_CONDITIONS))
		return false;
	if (portion->cause->class != CLASS_LOCK || portion->cause->waker_kind != WAKER_TASK)
		return true;
	if (waker_was && waker_was->idleness == IDLE_ALWAYS)
		return true;
	return 2 * life_ns(thread) >= survey->life_ns && !(is_main && survey->threads->len > 1);
}

/* A worker that never runs out of requests sleeps once for each, and each wakes the listener. */
static bool keeps_pace(const struct survey *survey, const struct habits *habits, double most)
{
	double seconds = (double)survey->analysis->window_ns / NS_PER_S;
	double pace = fraction_of(survey->arrivals, habits->sleeps);

	return survey->arrivals > MOST_TICKS * seconds + 2 && pace > 0.8 && pace < most;
}

/* How long a thread must sleep at a time, for that to be rest and not slow work. */
static double least_rest_ns(const struct survey *survey, const struct habits *habits,
			    const struct portion *portion)
{
	const struct thread_info *thread = portion->thread->info;
	/* Requests are seldom handed to the main thread, or away from a team of event loops. */
	bool stands_aside = thread->tid == thread->process->pid || survey->loops > 1;

	if (survey->listens && !keeps_pace(survey, habits, stands_aside ? 1.2 : 2.2) &&
	    !g_hash_table_contains(survey->relations->awaited_sites, portion->cause->site))
		return stands_aside ? NS_PER_MS : SERVER_SLEEP_NS;
	return survey->has_server_below ? SERVER_SLEEP_NS : LONG_SLEEP_NS;
}

/* One thread that does nothing but sleep, beside others or workers that do the work. */
static bool is_housekeeper(const struct survey *survey, const struct habits *habits,
			   const struct portion *portion)
{
	const struct totals *totals = &portion->thread->totals;
	double asleep_ns = (double)(totals->wall_ns - totals->state_ns[STATE_RUNQUEUE]);
	double least_ns = least_rest_ns(survey, habits, portion);

	return (survey->threads->len - survey->joiners > 1 || survey->has_server_below ||
		survey->analysis->profile->whole_machine) &&
	       !survey->stuck && !is_short_lived(survey, portion->thread) &&
	       !habits->takes_requests &&
	       GPOINTER_TO_UINT(g_hash_table_lookup(survey->sleepers, portion->cause->site)) == 1 &&
	       (double)habits->sleep_ns >= 0.98 * asleep_ns &&
	       habits->sleeps <= asleep_ns / least_ns + 2;
}

/* Every machine has many such processes, and nobody has said that this one is slow. */
static bool is_dormant(const struct survey *survey, const struct portion *portion)
{
	enum wait_class class = portion->cause->class;

	return survey->analysis->profile->whole_machine && !survey->has_run &&
	       !portion->cause->in_turn &&
	       (class == CLASS_SLEEP || class == CLASS_PIPE || class == CLASS_CHILD ||
		portion->cause->idleness);
}

/* Nearly every daemon keeps a thread listening to D-Bus or to the kernel in this way. */
static bool is_subscriber(const struct survey *survey, const struct portion *portion)
{
	const struct cause *cause = portion->cause;

	return survey->analysis->profile->whole_machine && !has_run(portion->thread) &&
	       cause->class == CLASS_NETWORK && calls_poll(cause) && is_local_socket(cause);
}

static bool comes_just_before(const struct frame *lock, const struct frame *intake)
{
	/* Rust inlines a worker's loop into the library function that starts its thread. */
	if (lock->role != ROLE_APPLICATION)
		return lock->kind == FRAME_NATIVE && intake->role != ROLE_APPLICATION &&
		       intake->module == lock->module;
	return lock->function && intake->function == lock->function && intake->file == lock->file &&
	       intake->line >= lock->line && intake->line <= lock->line + TURN_LOCK_LINES;
}

/* Workers take a lock just before accept or a queue, so that only one of them waits there. */
static bool queues_for_turn(const struct survey *survey, const struct cause *cause)
{
	GHashTableIter each;
	void *intake;

	if (cause->class != CLASS_LOCK || cause->idleness || !cause->site)
		return false;
	g_hash_table_iter_init(&each, survey->relations->intake_sites);
	while (g_hash_table_iter_next(&each, &intake, NULL))
		if (comes_just_before(cause->site, intake))
			return true;
	return false;
}

static bool follows_idle_stage(const struct survey *survey, const struct portion *portion,
			       GHashTable *idle_processes)
{
	const struct cause *cause = portion->cause;
	const struct process_info *own = portion->thread->info->process;
	const struct process_info *stage = g_hash_table_lookup(idle_processes, cause->group);

	return reads_pipe(cause) && !survey->has_children && stage && own->parent &&
	       stage->parent == own->parent;
}

static const char *idle_reason(const struct survey *survey, const struct habits *habits,
			       const struct portion *portion, GHashTable *idle_processes)
{
	const struct cause *cause = portion->cause;
	bool one_child =
		habits->child_waits < LAUNCHER_WAITS && !is_short_lived(survey, portion->thread) &&
		is_throughout((double)habits->child_ns, (double)portion->thread->totals.wall_ns);

	if (cause->asynchronous || cause->idleness == IDLE_RUNTIME)
		return cause->idleness ? cause->reason : NULL;
	if (cause->in_turn && portion->thread->info->loop != LOOP_SHARED)
		return NULL;
	if (cause->class == CLASS_CHILD && one_child && !cause->idleness &&
	    survey->has_server_below)
		return "a launcher waiting for the server that it started";
	if (survey->has_server_below && reads_pipe(cause) && portion->count < LAUNCHER_WAITS &&
	    fills_its_thread(portion) && !is_short_lived(survey, portion->thread))
		return "a launcher reading the output of the server that it started";
	if (cause->class == CLASS_SLEEP && is_housekeeper(survey, habits, portion))
		return "sleeping between periodic chores";
	if (queues_for_turn(survey, cause))
		return "waiting for its turn to accept a connection or take work";
	if (follows_idle_stage(survey, portion, idle_processes))
		return "reading from an idle stage of its pipeline";
	if (is_dormant(survey, portion))
		return cause->reason ?: "its process slept through the whole window";
	if (is_subscriber(survey, portion))
		return cause->reason ?: "listening to a local socket that stayed silent";

	switch (cause->idleness) {
	case IDLE_ALWAYS:
		return cause->reason;
	case IDLE_PARKED:
		return is_waiting_for_work(survey, portion) ? cause->reason : NULL;
	case IDLE_JOINING:
		return survey->stuck && survey->only_joins ? NULL : cause->reason;
	case IDLE_LAUNCHER:
		return one_child ? cause->reason : NULL;
	default:
		return NULL;
	}
}

/* Returns whether the thread is idle throughout. */
static bool judge_thread(const struct survey *survey, guint index, GHashTable *idle_processes)
{
	struct thread_summary *thread = survey->threads->pdata[index];

	for_each_pointer(struct portion, portion, thread->portions) {
		portion->idle_reason =
			idle_reason(survey, &survey->habits[index], portion, idle_processes);
		if (portion->idle_reason && is_blocked(portion))
			thread->idle_ns += portion->total_ns;
	}
	thread->idle_ns = MIN(thread->idle_ns, (u64)thread->totals.state_ns[STATE_BLOCKED]);
	thread->deadlocked = survey->deadlocked;
	return is_throughout((double)thread->idle_ns, (double)thread->totals.wall_ns);
}

void set_idle_apart(struct workings *workings)
{
	const struct analysis *analysis = workings->analysis;
	struct relations *relations = relations_new(analysis);
	/* The latest process of each name, if it is idle. */
	g_autoptr(GHashTable) idle_processes = g_hash_table_new(NULL, NULL);

	for_each_pointer(struct process_info, process, analysis->profile->processes) {
		const GPtrArray *threads = workings->processes[process->index];
		struct survey *survey;
		bool is_idle = true;

		if (!threads)
			continue;
		survey = survey_new(analysis, relations, process, threads);
		for (guint i = 0; i < threads->len; i++)
			is_idle &= judge_thread(survey, i, idle_processes);
		survey_free(survey);
		g_hash_table_insert(idle_processes, (void *)process->name,
				    is_idle ? process : NULL);
	}
	relations_free(relations);
}
