#include "tui/analyst.h"

#include <signal.h>

#include "tui/terminal.h"

static GThread *thread;
static struct selection wanted;
static gint busy;

static gpointer analyse(gpointer profile)
{
	struct analysis *analysis;
	sigset_t drawing;

	/* ncurses handles these, and belongs to the main thread. */
	sigemptyset(&drawing);
	sigaddset(&drawing, SIGTSTP);
	sigaddset(&drawing, SIGWINCH);
	pthread_sigmask(SIG_BLOCK, &drawing, NULL);
	analysis = analysis_new(profile, &wanted);
	g_atomic_int_set(&busy, false);
	terminal_wake();
	return analysis;
}

void analyst_start(const struct profile *profile, const struct selection *selection)
{
	wanted = *selection;
	g_atomic_int_set(&busy, true);
	thread = g_thread_new("analyst", analyse, (gpointer)profile);
}

bool analyst_is_busy(void)
{
	return g_atomic_int_get(&busy);
}

struct analysis *analyst_finish(void)
{
	return thread ? g_thread_join(g_steal_pointer(&thread)) : NULL;
}
