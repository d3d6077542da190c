/* top SCENARIO: programs to watch on the live screen. Some act on SIGUSR1. */
#include "scenario.h"

#include <signal.h>

#define CROWD 5000
#define PATH_BITS 14

static sigset_t cue;

static void await_cue(void)
{
	sigwaitinfo(&cue, NULL);
}

FRAME void hang_on_pipe(void)
{
	int ends[2];
	char byte;

	must(pipe(ends));
	if (!fork_helper("silent"))
		pause();
	must(read(ends[0], &byte, 1)); /* mark: hang */
}

static void hang(void)
{
	puts("ready");
	await_cue();
	hang_on_pipe();
}

static volatile int first_ms = 30, second_ms = 10;

FRAME void first_step(void)
{
	sleep_ms(first_ms); /* mark: first */
}

FRAME void second_step(void)
{
	sleep_ms(second_ms); /* mark: second */
}

static void *take_steps(void *name)
{
	prctl(PR_SET_NAME, name);
	for (;;) {
		first_step();
		second_step();
	}
	return NULL;
}

static void *hang_as(void *name)
{
	prctl(PR_SET_NAME, name);
	hang_on_pipe();
	return NULL;
}

/* Two causes, which change places at each cue. */
static void swap(void)
{
	start_thread(take_steps, "stepper");
	puts("ready");
	for (;;) {
		int was = first_ms;

		await_cue();
		first_ms = second_ms;
		second_ms = was;
	}
}

static void names(void)
{
	start_thread(take_steps, "日本語の糸");
	start_thread(hang_as, "\033[2J\n%s%n\xff");
	puts("ready");
	await_cue();
}

FRAME void turn_left(long path, int depth);
FRAME void turn_right(long path, int depth);

FRAME void descend(long path, int depth)
{
	if (depth == PATH_BITS)
		sleep_ms(4000 + path % 2000);
	else if (path >> depth & 1)
		turn_left(path, depth + 1);
	else
		turn_right(path, depth + 1);
}

FRAME void turn_left(long path, int depth)
{
	descend(path, depth);
}

FRAME void turn_right(long path, int depth)
{
	descend(path, depth);
}

static void *wander(void *unused __attribute__((unused)))
{
	static long next_path;
	long path = __atomic_fetch_add(&next_path, 2, __ATOMIC_RELAXED);

	for (;; path ^= 1)
		descend(path, 0);
	return NULL;
}

/* A benchmark takes longer than any test. */
static void outlast_alarm(void)
{
	alarm(0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/* Each thread sleeps under two stacks of its own. */
static void crowd(void)
{
	outlast_alarm();
	/* So many threads at a high priority could starve everything else. */
	setpriority(PRIO_PROCESS, 0, 0);
	for (int i = 0; i < CROWD; i++)
		start_thread(wander, NULL);
	puts("ready");
	await_cue();
}

static void steady(void)
{
	outlast_alarm();
	swap();
}

static const struct scenario scenarios[] = {
	{ "hang", hang },   { "swap", swap },	  { "names", names },
	{ "crowd", crowd }, { "steady", steady },
};

int main(int argc __attribute__((unused)), char **argv)
{
	workload_init();
	sigaddset(&cue, SIGUSR1);
	sigprocmask(SIG_BLOCK, &cue, NULL);
	choose(scenarios, argv[1])->run();
	return 0;
}
