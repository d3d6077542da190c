/* Decides which parked goroutines are idle, from whether they and the rest of a process move. */
#include "analysis/steps.h"

#define LONG_WAIT_NS (330.0 * NS_PER_MS)

/* The runtime computes less than this while all of the program's goroutines are stuck. */
#define WORKING_SHARE 0.02

struct life {
	const GPtrArray *threads;
	bool listens, reads;
	u32 moving; /* portions that show progress */
	double on_cpu_ns, wall_ns;
	bool deadlocked;
};

static bool shows_progress(const struct portion *portion)
{
	const struct cause *cause = portion->cause;

	if (cause->asynchronous)
		return portion->count > 0 && cause->class != CLASS_OTHER;
	return !cause->idleness && class_state(cause->class) == STATE_BLOCKED &&
	       cause->class != CLASS_OTHER && cause->class != CLASS_LOCK;
}

static bool awaits_goroutine(const struct portion *portion)
{
	const struct cause *cause = portion->cause;

	return cause->asynchronous && cause->class == CLASS_LOCK && cause->idleness != IDLE_RUNTIME;
}

static bool is_still(const struct life *life, u32 own_moves)
{
	return !life->listens && !life->reads && life->moving <= own_moves &&
	       life->on_cpu_ns <= WORKING_SHARE * life->wall_ns;
}

/* Goroutines that only another can wake. Those that await work at one place count as one. */
static double count_held(const struct life *life)
{
	bool takes_signals = false;
	double held = 0;

	for_each_pointer(struct thread_summary, thread, life->threads) {
		for_each_pointer(struct portion, portion, thread->portions) {
			takes_signals |= has_function(portion->cause->stack, "os/signal.");
			if (awaits_goroutine(portion))
				held += portion->cause->reason
						? 1
						: fraction_of((double)portion->total_ns,
							      life->wall_ns);
		}
	}
	return held - takes_signals;
}

static struct life life_of(const GPtrArray *threads)
{
	struct life life = { .threads = threads };
	bool any_held = false;

	for_each_pointer(struct thread_summary, thread, threads) {
		life.wall_ns = MAX(life.wall_ns, (double)thread->totals.wall_ns);
		life.on_cpu_ns += (double)thread->totals.state_ns[STATE_ON_CPU];
		for_each_pointer(struct portion, portion, thread->portions) {
			life.listens |= portion->cause->idleness == IDLE_ALWAYS;
			life.reads |= portion->cause->asynchronous &&
				      portion->cause->class == CLASS_NETWORK;
			life.moving += shows_progress(portion);
			any_held |= awaits_goroutine(portion);
		}
	}
	life.deadlocked = any_held && is_still(&life, 0) && count_held(&life) > 1.5;
	return life;
}

/* Whether requests wait for other goroutines about as often as this one sleeps. */
static bool sets_the_pace(const struct life *life, const struct portion *sleeper)
{
	for_each_pointer(struct thread_summary, thread, life->threads)
		for_each_pointer(struct portion, portion, thread->portions)
			if (awaits_goroutine(portion) && !portion->cause->idleness &&
			    portion->total_ns >= sleeper->total_ns / 2 &&
			    portion->count >= sleeper->count / 2 &&
			    portion->count <= 2 * sleeper->count)
				return true;
	return false;
}

static const char *resting_reason(const struct life *life, const struct portion *portion)
{
	double wall_ns = (double)portion->thread->totals.wall_ns;
	double total_ns = (double)portion->total_ns, share = fraction_of(total_ns, wall_ns);
	bool does_nothing_else = share > THROUGHOUT && share < 1 / THROUGHOUT;

	/* It looks like a wait for work, but so does each side of a deadlock. */
	if (portion->cause->reason)
		return life->deadlocked ? NULL : portion->cause->reason;
	if (is_still(life, shows_progress(portion)))
		return NULL;
	if (total_ns >= THROUGHOUT * wall_ns * portion->count)
		return "in one wait throughout, while the rest of the program goes on";
	if (does_nothing_else && !sets_the_pace(life, portion) &&
	    (total_ns >= LONG_WAIT_NS * portion->count ||
	     (portion->cause->class == CLASS_SLEEP && life->listens)))
		return "resting between periodic chores";
	return NULL;
}

void settle_goroutines(struct workings *workings)
{
	for (guint i = 0; i < workings->analysis->profile->processes->len; i++) {
		const GPtrArray *threads = workings->processes[i];
		struct life life;

		if (!threads)
			continue;
		life = life_of(threads);
		for_each_pointer(struct thread_summary, thread, threads) {
			thread->deadlocked |= life.deadlocked;
			for_each_pointer(struct portion, portion, thread->portions)
				if (portion->cause->asynchronous &&
				    portion->cause->idleness == IDLE_PARKED)
					portion->idle_reason =
						intern(resting_reason(&life, portion));
		}
	}
}
