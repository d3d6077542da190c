/* Decides which parked goroutines are idle, from whether they and the rest of a process move. */
#include "analysis/steps.h"

#define THROUGHOUT 0.9
#define LONG_WAIT_NS (330.0 * NS_PER_MS)

/* The runtime computes less than this while all of the program's goroutines are stuck. */
#define WORKING_SHARE 0.02

struct life {
	bool listens, reads;
	u32 moving; /* portions that show progress */
	double on_cpu_ns;
};

static bool shows_progress(const struct portion *portion)
{
	const struct cause *cause = portion->cause;

	if (cause->asynchronous)
		return portion->count > 0 && cause->class != CLASS_OTHER;
	return !cause->idleness && class_state(cause->class) == STATE_BLOCKED &&
	       cause->class != CLASS_OTHER && cause->class != CLASS_LOCK;
}

static struct life life_of(const GPtrArray *threads)
{
	struct life life = { 0 };

	for_each_pointer(struct thread_summary, thread, threads) {
		life.on_cpu_ns += (double)thread->totals.state_ns[STATE_ON_CPU];
		for_each_pointer(struct portion, portion, thread->portions) {
			life.listens |= portion->cause->idleness == IDLE_ALWAYS;
			life.reads |= portion->cause->asynchronous &&
				      portion->cause->class == CLASS_NETWORK;
			life.moving += shows_progress(portion);
		}
	}
	return life;
}

static const char *resting_reason(const struct life *life, const struct portion *portion)
{
	double wall_ns = (double)portion->thread->totals.wall_ns;
	double total_ns = (double)portion->total_ns, share = ratio(total_ns, wall_ns);
	bool others_work = life->listens || life->reads || life->moving > shows_progress(portion) ||
			   life->on_cpu_ns > WORKING_SHARE * wall_ns;
	bool does_nothing_else = share > THROUGHOUT && share < 1 / THROUGHOUT;

	if (!others_work)
		return NULL;
	if (total_ns >= THROUGHOUT * wall_ns * portion->count)
		return "in one wait throughout, while the rest of the program goes on";
	if (does_nothing_else && (total_ns >= LONG_WAIT_NS * portion->count ||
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
		for_each_pointer(struct thread_summary, thread, threads)
			for_each_pointer(struct portion, portion, thread->portions)
				if (portion->cause->asynchronous &&
				    portion->cause->idleness == IDLE_PARKED)
					portion->idle_reason =
						intern(resting_reason(&life, portion));
	}
}
