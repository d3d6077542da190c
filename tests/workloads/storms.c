/* Loads that strain a tracer. Each line of input, "NAME COUNT", is answered with "done NS". */
#include "scenario.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#define SMALL_STACK_BYTES (64 << 10)
#define PAGE_BYTES 4096

static char **arguments;

FRAME void timed_sleep(void)
{
	sleep_ms(5);
}

static void sleeps(long count)
{
	while (count--)
		timed_sleep();
}

FRAME void deep_sleep(void)
{
	volatile char filler[48 << 10];

	for (size_t i = 0; i < sizeof(filler); i += PAGE_BYTES / 2)
		filler[i] = 1;
	usleep(200);
}

static void deep_sleeps(long count)
{
	while (count--)
		deep_sleep();
}

/* One a millisecond, each of which sleeps once. */
static void forks(long count)
{
	long start = now_ns();

	for (long i = 0; i < count; i++) {
		if (!must(fork())) {
			timed_sleep();
			_exit(0);
		}
		while (waitpid(-1, NULL, WNOHANG) > 0)
			;
		if (now_ns() < start + i * MS)
			sleep_ms(1);
	}
	while (wait(NULL) > 0)
		;
}

static void *do_nothing(void *unused)
{
	return unused;
}

static void brief_threads(long count)
{
	while (count--)
		pthread_join(start_thread(do_nothing, NULL), NULL);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_long released;

FRAME void wait_for_lock(void)
{
	pthread_mutex_lock(&lock);
}

static void *stick(void *unused)
{
	wait_for_lock();
	pthread_mutex_unlock(&lock);
	released++;
	pause();
	return unused;
}

static void stuck_threads(long count)
{
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, SMALL_STACK_BYTES);
	pthread_setattr_default_np(&small);
	pthread_mutex_lock(&lock);
	while (count--)
		start_thread(stick, NULL);
}

static void release(long count)
{
	pthread_mutex_unlock(&lock);
	while (released < count)
		sleep_ms(20);
}

/* It stays on one CPU, so that what it maps later meets the same full buffer. */
static void mappings(long count)
{
	pin(0, 0);
	while (count--)
		munmap(mmap(NULL, PAGE_BYTES, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		       PAGE_BYTES);
}

/* Becomes the program that its arguments name. */
static void exec(__attribute__((unused)) long count)
{
	must(execv(arguments[1], arguments + 1));
}

static const struct {
	const char *name;
	void (*run)(long count);
} loads[] = {
	{ "sleeps", sleeps },
	{ "deep-sleeps", deep_sleeps },
	{ "forks", forks },
	{ "brief-threads", brief_threads },
	{ "stuck-threads", stuck_threads },
	{ "release", release },
	{ "mappings", mappings },
	{ "exec", exec },
};

int main(__attribute__((unused)) int argc, char **argv)
{
	char line[80];

	arguments = argv;
	workload_init();
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		long count = strtol(line + strcspn(line, " "), NULL, 10), start = now_ns();

		choose(loads, strtok(line, " \n"))->run(count);
		printf("done %ld\n", now_ns() - start);
	}
	return 0;
}
