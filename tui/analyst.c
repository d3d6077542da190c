#include "tui/analyst.h"

#include <signal.h>

#include "analysis/phrases.h"
#include "tui/terminal.h"

static GThread *thread;
static GAsyncQueue *done;

int study_measure(const struct study *study)
{
	if (study->measure != MEASURE_BY_VERDICT)
		return study->measure;
	if (study->analysis->verdict == VERDICT_UPSTREAM)
		return MEASURE_ASYNCHRONOUS;
	return study->analysis->verdict == VERDICT_ON_CPU ? WEIGHT_ON_CPU : WEIGHT_OFF_CPU;
}

static gpointer make(gpointer data)
{
	struct study *study = data;
	sigset_t drawing;
	int measure;

	/* ncurses handles these, and belongs to the main thread. */
	sigemptyset(&drawing);
	sigaddset(&drawing, SIGTSTP);
	sigaddset(&drawing, SIGWINCH);
	pthread_sigmask(SIG_BLOCK, &drawing, NULL);
	study->analysis = study->analysis ?: analysis_new(study->profile, &study->selection);
	measure = study_measure(study);
	if (study->with_flame)
		study->flame = flame_new(study->analysis,
					 measure == MEASURE_ASYNCHRONOUS ? WEIGHT_OFF_CPU : measure,
					 study->unfolded ? NULL : frame_is_folded);
	g_async_queue_push(done, study);
	terminal_wake();
	return NULL;
}

void analyst_start(const struct study *study)
{
	done = done ?: g_async_queue_new();
	thread = g_thread_new("analyst", make, g_memdup2(study, sizeof(*study)));
}

bool analyst_has_study(void)
{
	return thread;
}

bool analyst_is_busy(void)
{
	return thread && g_async_queue_length(done) <= 0;
}

bool analyst_take(struct study *study, u64 patience_ns)
{
	g_autofree struct study *made =
		thread ? g_async_queue_timeout_pop(done, patience_ns / NS_PER_US) : NULL;

	if (!made)
		return false;
	g_thread_join(g_steal_pointer(&thread));
	*study = *made;
	return true;
}
