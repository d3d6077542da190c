#include "analysis/survey.h"

#include "analysis/parked.h"
#include "profile/terms.h"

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

struct relations *relations_new(const struct analysis *analysis)
{
	struct relations *relations = g_new(struct relations, 1);

	relations->intake_sites = g_hash_table_new(NULL, NULL);
	relations->awaited_sites = g_hash_table_new(NULL, NULL);
	relations->standings = find_standings(analysis, relations->intake_sites);
	return relations;
}

void relations_free(struct relations *relations)
{
	g_hash_table_unref(relations->intake_sites);
	g_hash_table_unref(relations->awaited_sites);
	g_free(relations->standings);
	g_free(relations);
}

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

/* A worker's process is fed from outside, and a sleeper will wake by itself. */
static bool can_move(const struct survey *survey, const struct portion *portion)
{
	const struct cause *cause = portion->cause;

	return cause->idleness == IDLE_ALWAYS || cause->idleness == IDLE_RUNTIME ||
	       (cause->idleness == IDLE_PARKED && survey->is_worker) ||
	       (!cause->idleness && cause->class != CLASS_LOCK && cause->class != CLASS_STOPPED);
}

/* It is in a wait that has taken half of the window; or it has gone, and will wake nobody. */
static bool is_held(const struct survey *survey, const struct thread_summary *thread)
{
	u64 window_ns = survey->analysis->window_ns;

	for_each_pointer(struct portion, portion, thread->portions)
		if (is_blocked(portion) && portion->ongoing)
			return !can_move(survey, portion) && 2 * portion->max_ns >= window_ns;
	return 2 * life_ns(thread) < survey->life_ns;
}

/* Only another thread can end a futex wait that has no timeout. */
static bool needs_waking(const struct cause *cause)
{
	return cause->class == CLASS_LOCK && calls_futex(cause) && cause->waker_kind != WAKER_TIMER;
}

/* A process that shares a lock or a queue with others may yet be woken by them. */
static bool is_deadlocked(const struct survey *survey)
{
	if (!survey->stuck || survey->threads->len < 2)
		return false;
	for_each_pointer(struct thread_summary, thread, survey->threads)
		for_each_pointer(struct portion, portion, thread->portions)
			if (portion->ongoing && !needs_waking(portion->cause))
				return false;
	return !survey->is_worker && !survey->has_children &&
	       !survey->analysis->profile->whole_machine;
}

static void add_waits(struct survey *survey, const struct thread_summary *thread)
{
	const struct frame *counted = NULL;

	for_each_pointer(struct portion, portion, thread->portions) {
		const struct cause *cause = portion->cause;
		size_t sleepers;

		if (!is_blocked(portion))
			continue;
		if (cause->meanwhile && cause->class == CLASS_LOCK && !cause->idleness)
			g_hash_table_add(survey->relations->awaited_sites,
					 (void *)cause->meanwhile->site);
		survey->joiners += cause->idleness == IDLE_JOINING && fills_its_thread(portion);
		survey->only_joins &= !portion->ongoing || cause->idleness == IDLE_JOINING;
		if (cause->class != CLASS_SLEEP || cause->site == counted)
			continue;
		counted = cause->site;
		sleepers = GPOINTER_TO_SIZE(g_hash_table_lookup(survey->sleepers, counted));
		g_hash_table_insert(survey->sleepers, (void *)counted,
				    GSIZE_TO_POINTER(sleepers + 1));
	}
}

static void add_thread(struct survey *survey, guint index)
{
	const struct thread_summary *thread = survey->threads->pdata[index];
	struct habits *habits = &survey->habits[index];

	*habits = habits_of(thread);
	survey->loops += thread->info->loop == LOOP_OWN;
	survey->listens |= habits->takes_requests;
	survey->arrivals = MAX(survey->arrivals, habits->arrivals);
	survey->has_run |= has_run(thread);
	survey->stuck &= is_held(survey, thread);
	add_waits(survey, thread);
}

struct survey *survey_new(const struct analysis *analysis, struct relations *relations,
			  const struct process_info *process, const GPtrArray *threads)
{
	const struct standing *standings = relations->standings;
	const struct process_info *parent = process->parent;
	struct survey *survey = g_new(struct survey, 1);

	*survey = (struct survey){
		.analysis = analysis,
		.relations = relations,
		.threads = threads,
		.habits = g_new(struct habits, threads->len),
		.stuck = !analysis->selection.thread,
		.only_joins = !analysis->selection.thread,
		.has_server_below = standings[process->index].above_server,
		.has_children = standings[process->index].has_children,
		.is_worker = parent && (!standings[parent->index].launches ||
					parent->command == process->command),
		.amid_work = parked_amid_work(threads),
		.sleepers = g_hash_table_new(NULL, NULL),
	};
	for_each_pointer(struct thread_summary, thread, threads)
		survey->life_ns = MAX(survey->life_ns, life_ns(thread));
	for (guint i = 0; i < threads->len; i++)
		add_thread(survey, i);
	survey->deadlocked = is_deadlocked(survey);
	return survey;
}

void survey_free(struct survey *survey)
{
	g_hash_table_unref(survey->amid_work);
	g_hash_table_unref(survey->sleepers);
	g_free(survey->habits);
	g_free(survey);
}
