/* Decides which waits are idle, from how each looks and what the rest of its process does. */
#include <string.h>

#include "analysis/parked.h"
#include "analysis/steps.h"
#include "classify/terms.h"

#define THROUGHOUT 0.9
#define LAUNCHER_WAITS 3.5 /* to start the child, for it to end, and one that a signal cut */
#define LONG_SLEEP_NS (500 * NS_PER_MS)
#define SERVER_SLEEP_NS (90 * NS_PER_MS) /* beside threads or workers that listen */
#define TURN_LOCK_LINES 5
#define MOST_TICKS 2 /* a second: a listener that wakes no more often may only be timing out */

struct context {
	const struct analysis *analysis;
	const GPtrArray *threads; /* of the process */
	bool stuck;		  /* all have long been waiting, and none for the world outside */
	bool only_joins, has_run, listens;
	bool has_server_below, has_children;
	bool is_worker; /* its parent may have work for it */
	u64 life_ns;
	guint loops;
	guint joiners;		   /* threads that only wait for the others to end */
	double arrivals;	   /* the waits for requests of the thread that had most */
	GHashTable *intake_sites;  /* where connections or queued work are taken */
	GHashTable *awaited_sites; /* where a thread was while another waited for it */
	GHashTable *amid_work;
	GHashTable *idle_processes; /* the latest of each name */
	GHashTable *sleepers;	    /* how many threads sleep at each site */
};

/* What one thread did in all. */
struct habits {
	u64 child_ns, sleep_ns;
	double child_waits, sleeps;
	bool takes_requests;
	double arrivals;
};

static struct habits habits_of(const struct thread_summary *thread)
{
	struct habits habits = { 0 };

	for_each_pointer(struct portion, portion, thread->portions) {
		const struct cause *cause = portion->cause;

		if (!is_blocked(portion))
			continue;
		if (takes_requests(portion)) {
			habits.takes_requests = true;
			habits.arrivals += portion->count;
		} else if (cause->class == CLASS_CHILD) {
			habits.child_ns += portion->total_ns;
			habits.child_waits += portion->count;
		} else if (cause->class == CLASS_SLEEP) {
			habits.sleep_ns += portion->total_ns;
			habits.sleeps += portion->count;
		}
	}
	return habits;
}

static bool is_throughout(double part_ns, double whole_ns)
{
	return part_ns >= THROUGHOUT * whole_ns;
}

static bool fills_its_thread(const struct portion *portion)
{
	return is_throughout((double)portion->total_ns, (double)portion->thread->totals.wall_ns);
}

static bool is_short_lived(const struct context *context, const struct thread_summary *thread)
{
	return thread->info->lives > 1 ||
	       2 * (u64)thread->totals.wall_ns < context->analysis->window_ns;
}

static bool is_waiting_for_work(const struct context *context, const struct portion *portion)
{
	const struct thread_summary *thread = portion->thread;
	bool is_main = thread->info->tid == thread->info->process->pid;
	const struct cause *waker_was = portion->cause->meanwhile;

	if ((context->stuck && portion->ongoing) ||
	    g_hash_table_contains(context->amid_work, portion))
		return false;
	/* A parent that has kept both ends of a pipe may be waiting for its child. */
	if (context->has_children && !strcmp(portion->cause->group, GROUP_OF_OWN_PIPES))
		return false;
	/* With nobody to signal it, a condition with a timeout is a way to sleep. */
	if (is_main && context->threads->len == 1 && !context->has_children &&
	    !context->is_worker && portion->cause->waker_kind == WAKER_TIMER &&
	    !strcmp(portion->cause->group, GROUP_OF_CONDITIONS))
		return false;
	if (portion->cause->class != CLASS_LOCK || portion->cause->waker_kind != WAKER_TASK)
		return true;
	if (waker_was && waker_was->idleness == IDLE_ALWAYS)
		return true;
	return 2 * life_ns(thread) >= context->life_ns && !(is_main && context->threads->len > 1);
}

/* A worker that never runs out of requests sleeps once for each, and each wakes the listener. */
static bool keeps_pace(const struct context *context, const struct habits *habits, double most)
{
	double seconds = (double)context->analysis->window_ns / NS_PER_S;
	double pace = fraction_of(context->arrivals, habits->sleeps);

	return context->arrivals > MOST_TICKS * seconds + 2 && pace > 0.8 && pace < most;
}

/* How long a thread must sleep at a time, for that to be rest and not slow work. */
static double least_rest_ns(const struct context *context, const struct habits *habits,
			    const struct portion *portion)
{
	const struct thread_info *thread = portion->thread->info;
	/* Requests are seldom handed to the main thread, or away from a team of event loops. */
	bool stands_aside = thread->tid == thread->process->pid || context->loops > 1;

	if (context->listens && !keeps_pace(context, habits, stands_aside ? 1.2 : 2.2) &&
	    !g_hash_table_contains(context->awaited_sites, portion->cause->site))
		return stands_aside ? NS_PER_MS : SERVER_SLEEP_NS;
	return context->has_server_below ? SERVER_SLEEP_NS : LONG_SLEEP_NS;
}

/* One thread that does nothing but sleep, beside others or workers that do the work. */
static bool is_housekeeper(const struct context *context, const struct habits *habits,
			   const struct portion *portion)
{
	const struct totals *totals = &portion->thread->totals;
	double asleep_ns = (double)(totals->wall_ns - totals->state_ns[STATE_RUNQUEUE]);
	double least_ns = least_rest_ns(context, habits, portion);

	return (context->threads->len - context->joiners > 1 || context->has_server_below ||
		context->analysis->profile->whole_machine) &&
	       !context->stuck && !is_short_lived(context, portion->thread) &&
	       !habits->takes_requests &&
	       GPOINTER_TO_UINT(g_hash_table_lookup(context->sleepers, portion->cause->site)) ==
		       1 &&
	       (double)habits->sleep_ns >= 0.98 * asleep_ns &&
	       habits->sleeps <= asleep_ns / least_ns + 2;
}

static bool has_run(const struct thread_summary *thread)
{
	return thread->totals.state_ns[STATE_ON_CPU] > 0;
}

/* Every machine has many such processes, and nobody has said that this one is slow. */
static bool is_dormant(const struct context *context, const struct portion *portion)
{
	enum wait_class class = portion->cause->class;

	return context->analysis->profile->whole_machine && !context->has_run &&
	       !portion->cause->in_turn &&
	       (class == CLASS_SLEEP || class == CLASS_PIPE || class == CLASS_CHILD ||
		portion->cause->idleness);
}

/* Nearly every daemon keeps a thread listening to D-Bus or to the kernel in this way. */
static bool is_subscriber(const struct context *context, const struct portion *portion)
{
	const struct cause *cause = portion->cause;

	return context->analysis->profile->whole_machine && !has_run(portion->thread) &&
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
static bool queues_for_turn(const struct context *context, const struct cause *cause)
{
	GHashTableIter each;
	void *intake;

	if (cause->class != CLASS_LOCK || cause->idleness || !cause->site)
		return false;
	g_hash_table_iter_init(&each, context->intake_sites);
	while (g_hash_table_iter_next(&each, &intake, NULL))
		if (comes_just_before(cause->site, intake))
			return true;
	return false;
}

static bool follows_idle_stage(const struct context *context, const struct portion *portion)
{
	const struct cause *cause = portion->cause;
	const struct process_info *own = portion->thread->info->process;
	const struct process_info *stage =
		g_hash_table_lookup(context->idle_processes, cause->group);

	return reads_pipe(cause) && !context->has_children && stage && own->parent &&
	       stage->parent == own->parent;
}

static const char *idle_reason(const struct context *context, const struct habits *habits,
			       const struct portion *portion)
{
	const struct cause *cause = portion->cause;
	bool one_child =
		habits->child_waits < LAUNCHER_WAITS && !is_short_lived(context, portion->thread) &&
		is_throughout((double)habits->child_ns, (double)portion->thread->totals.wall_ns);

	if (cause->asynchronous || cause->idleness == IDLE_RUNTIME)
		return cause->idleness ? cause->reason : NULL;
	if (cause->in_turn && portion->thread->info->loop != LOOP_SHARED)
		return NULL;
	if (cause->class == CLASS_CHILD && one_child && !cause->idleness &&
	    context->has_server_below)
		return "a launcher waiting for the server that it started";
	if (context->has_server_below && reads_pipe(cause) && portion->count < LAUNCHER_WAITS &&
	    fills_its_thread(portion) && !is_short_lived(context, portion->thread))
		return "a launcher reading the output of the server that it started";
	if (cause->class == CLASS_SLEEP && is_housekeeper(context, habits, portion))
		return "sleeping between periodic chores";
	if (queues_for_turn(context, cause))
		return "waiting for its turn to accept a connection or take work";
	if (follows_idle_stage(context, portion))
		return "reading from an idle stage of its pipeline";
	if (is_dormant(context, portion))
		return cause->reason ?: "its process slept through the whole window";
	if (is_subscriber(context, portion))
		return cause->reason ?: "listening to a local socket that stayed silent";

	switch (cause->idleness) {
	case IDLE_ALWAYS:
		return cause->reason;
	case IDLE_PARKED:
		return is_waiting_for_work(context, portion) ? cause->reason : NULL;
	case IDLE_JOINING:
		return context->stuck && context->only_joins ? NULL : cause->reason;
	case IDLE_LAUNCHER:
		return one_child ? cause->reason : NULL;
	default:
		return NULL;
	}
}

/* A worker's process is fed from outside, and a sleeper will wake by itself. */
static bool can_move(const struct context *context, const struct portion *portion)
{
	const struct cause *cause = portion->cause;

	return cause->idleness == IDLE_ALWAYS || cause->idleness == IDLE_RUNTIME ||
	       (cause->idleness == IDLE_PARKED && context->is_worker) ||
	       (!cause->idleness && cause->class != CLASS_LOCK && cause->class != CLASS_STOPPED);
}

/* It is in a wait that has taken half of the window; or it has gone, and will wake nobody. */
static bool is_held(const struct context *context, const struct thread_summary *thread)
{
	u64 window_ns = context->analysis->window_ns;

	for_each_pointer(struct portion, portion, thread->portions)
		if (is_blocked(portion) && portion->ongoing)
			return !can_move(context, portion) && 2 * portion->max_ns >= window_ns;
	return 2 * life_ns(thread) < context->life_ns;
}

/* Only another thread can end a futex wait that has no timeout. */
static bool needs_waking(const struct cause *cause)
{
	return cause->class == CLASS_LOCK && calls_futex(cause) && cause->waker_kind != WAKER_TIMER;
}

/* A process that shares a lock or a queue with others may yet be woken by them. */
static bool is_deadlocked(const struct context *context)
{
	if (!context->stuck || context->threads->len < 2)
		return false;
	for_each_pointer(struct thread_summary, thread, context->threads)
		for_each_pointer(struct portion, portion, thread->portions)
			if (portion->ongoing && !needs_waking(portion->cause))
				return false;
	return !context->is_worker && !context->has_children &&
	       !context->analysis->profile->whole_machine;
}

static void survey(struct context *context)
{
	context->stuck = context->only_joins = !context->analysis->selection.thread;
	for_each_pointer(struct thread_summary, thread, context->threads)
		context->life_ns = MAX(context->life_ns, life_ns(thread));
	for_each_pointer(struct thread_summary, thread, context->threads) {
		const struct frame *counted = NULL;
		struct habits habits = habits_of(thread);

		context->loops += thread->info->loop == LOOP_OWN;
		context->listens |= habits.takes_requests;
		context->arrivals = MAX(context->arrivals, habits.arrivals);
		context->has_run |= has_run(thread);
		context->stuck &= is_held(context, thread);
		for_each_pointer(struct portion, portion, thread->portions) {
			const struct cause *cause = portion->cause;
			size_t sleepers;

			if (!is_blocked(portion))
				continue;
			if (cause->meanwhile && cause->class == CLASS_LOCK && !cause->idleness)
				g_hash_table_add(context->awaited_sites,
						 (void *)cause->meanwhile->site);
			context->joiners +=
				cause->idleness == IDLE_JOINING && fills_its_thread(portion);
			context->only_joins &= !portion->ongoing || cause->idleness == IDLE_JOINING;
			if (cause->class != CLASS_SLEEP || cause->site == counted)
				continue;
			counted = cause->site;
			sleepers =
				GPOINTER_TO_SIZE(g_hash_table_lookup(context->sleepers, counted));
			g_hash_table_insert(context->sleepers, (void *)counted,
					    GSIZE_TO_POINTER(sleepers + 1));
		}
	}
}

/* Without lines, any lock in the function would pass for its turn: too many, around an accept. */
static bool is_intake(const struct cause *cause)
{
	return cause->site && (!strcmp(cause->group, GROUP_OF_QUEUES) ||
			       (cause->site->line && cause->site->role == ROLE_APPLICATION &&
				calls_accept(cause)));
}

/* What a process is to others. */
struct standing {
	bool above_server, has_children, launches;
};

static struct standing *find_standings(const struct analysis *analysis, GHashTable *intake_sites)
{
	struct standing *standings = g_new0(struct standing, analysis->profile->processes->len);

	for_each_pointer(struct portion, portion, analysis->portions) {
		const struct process_info *process = portion->thread->info->process;
		const struct cause *cause = portion->cause;

		standings[process->index].launches |= cause->idleness == IDLE_LAUNCHER;
		if (process->parent)
			standings[process->parent->index].has_children = true;
		if (is_intake(cause))
			g_hash_table_add(intake_sites, (void *)cause->site);
		if (cause->class != CLASS_NETWORK || cause->idleness != IDLE_ALWAYS)
			continue;
		while ((process = process->parent) && !standings[process->index].above_server)
			standings[process->index].above_server = true;
	}
	return standings;
}

/* Returns whether the thread is idle throughout. */
static bool judge_thread(const struct context *context, struct thread_summary *thread)
{
	struct habits habits = habits_of(thread);

	for_each_pointer(struct portion, portion, thread->portions) {
		portion->idle_reason = idle_reason(context, &habits, portion);
		if (portion->idle_reason && is_blocked(portion))
			thread->idle_ns += portion->total_ns;
	}
	thread->idle_ns = MIN(thread->idle_ns, (u64)thread->totals.state_ns[STATE_BLOCKED]);
	return is_throughout((double)thread->idle_ns, (double)thread->totals.wall_ns);
}

void set_idle_apart(struct workings *workings)
{
	struct analysis *analysis = workings->analysis;
	g_autoptr(GHashTable) intake_sites = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) idle_processes = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) sleepers = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) awaited_sites = g_hash_table_new(NULL, NULL);
	g_autofree struct standing *standings = find_standings(analysis, intake_sites);

	for_each_pointer(struct process_info, process, analysis->profile->processes) {
		const struct process_info *parent = process->parent;
		struct context context = {
			.analysis = analysis,
			.threads = workings->processes[process->index],
			.has_server_below = standings[process->index].above_server,
			.has_children = standings[process->index].has_children,
			.is_worker = parent && (!standings[parent->index].launches ||
						parent->command == process->command),
			.intake_sites = intake_sites,
			.idle_processes = idle_processes,
			.sleepers = sleepers,
			.awaited_sites = awaited_sites,
		};
		bool is_idle = true, deadlocked;

		if (!context.threads)
			continue;
		g_hash_table_remove_all(sleepers);
		context.amid_work = parked_amid_work(context.threads);
		survey(&context);
		deadlocked = is_deadlocked(&context);
		for_each_pointer(struct thread_summary, thread, context.threads) {
			thread->deadlocked = deadlocked;
			is_idle &= judge_thread(&context, thread);
		}
		g_hash_table_unref(context.amid_work);
		g_hash_table_insert(idle_processes, (void *)process->name,
				    is_idle ? process : NULL);
	}
}
