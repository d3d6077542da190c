/* services SCENARIO: long-running processes, healthy and not, for tests to attach to. */
#include "scenario.h"

#include <netinet/in.h>
#include <semaphore.h>
#include <sys/socket.h>

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work_queued = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t work_posted;

FRAME void *condition_worker(void *unused)
{
	pthread_mutex_lock(&first);
	while (pthread_cond_wait(&work_queued, &first) == 0)
		continue;
	return unused;
}

FRAME void *semaphore_worker(void *unused)
{
	while (sem_wait(&work_posted) == 0)
		continue;
	return unused;
}

FRAME void *acceptor(void *unused)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	int listener = must(socket(AF_INET, SOCK_STREAM, 0));

	must(bind(listener, (struct sockaddr *)&address, sizeof(address)));
	must(listen(listener, 1));
	must(accept(listener, NULL, NULL));
	return unused;
}

FRAME void await_signals(void)
{
	sigset_t none;

	sigemptyset(&none);
	puts("ready");
	sigsuspend(&none);
}

static void healthy(void)
{
	sem_init(&work_posted, 0, 0);
	for (int i = 0; i < 4; i++) {
		start_thread(condition_worker, NULL);
		start_thread(semaphore_worker, NULL);
	}
	start_thread(acceptor, NULL);
	await_signals();
}

FRAME void *slow_worker(void *unused)
{
	prctl(PR_SET_NAME, "slow-worker");
	while (sleep_ms(20) == 0) /* mark: slow_worker */
		spin_ms(1);
	return unused;
}

static void one_slow_worker(void)
{
	start_thread(slow_worker, NULL);
	healthy();
}

FRAME void *lock_both(void *mine)
{
	pthread_mutex_lock(mine);
	pthread_barrier_wait(&barrier);
	pthread_mutex_lock(mine == &first ? &second : &first); /* mark: deadlock */
	return NULL;
}

static void deadlock(void)
{
	pthread_barrier_init(&barrier, NULL, 3);
	start_thread(lock_both, &first);
	start_thread(lock_both, &second);
	pthread_barrier_wait(&barrier);
	await_signals();
}

FRAME void *read_forever(void *pipe_end)
{
	char byte;

	must(read(*(int *)pipe_end, &byte, 1)); /* mark: read_forever */
	return NULL;
}

/* Fifty threads that wait together for a child that writes nothing. */
static void crowd(void)
{
	static int ends[2];

	must(pipe(ends));
	if (!fork_helper("writer")) {
		pause();
		_exit(0);
	}
	close(ends[1]);
	for (int i = 0; i < 50; i++)
		start_thread(read_forever, ends);
	await_signals();
}

FRAME void await_result(void)
{
	sem_t result;

	sem_init(&result, 0, 0);
	puts("ready");
	sem_wait(&result); /* mark: await_result */
}

FRAME void *pool_worker(void *unused)
{
	while (sem_wait(&work_posted) == 0)
		await_result();
	return unused;
}

/* One of a pool's workers hangs in its job, and the others wait for theirs. */
static void hung_job(void)
{
	sem_init(&work_posted, 0, 1);
	for (int i = 0; i < 3; i++)
		start_thread(pool_worker, NULL);
	acceptor(NULL);
}

FRAME void hot_function(void)
{
	spin_ms(9); /* mark: hot_function */
}

FRAME void warm_function(void)
{
	spin_ms(1);
}

static void compute(void)
{
	puts("ready");
	for (;;) {
		hot_function();
		warm_function();
	}
}

static void pinned_compute(void)
{
	pin(0, 0);
	compute();
}

static void cpu_hog(void)
{
	prctl(PR_SET_NAME, "cpu-hog");
	pinned_compute();
}

static void pinned_sleeper(void)
{
	pin(0, 0);
	puts("ready");
	slow_worker(NULL);
}

/* Never blocks, so whenever it is off the CPU it was preempted, mostly inside a call. */
FRAME void make_system_calls(void)
{
	static char buffer[1 << 16];

	pin(0, 0);
	puts("ready");
	for (;;) {
		int fd = must(open("/dev/zero", O_RDWR));

		must(read(fd, buffer, sizeof(buffer)));
		must(write(fd, buffer, sizeof(buffer)));
		close(fd);
	}
}

FRAME void *copy_descriptors(void *unused)
{
	while (close(dup(STDIN_FILENO)) == 0)
		continue;
	return unused;
}

/* Threads that share the spinlock of their descriptor table. */
static void kernel_contention(void)
{
	for (int i = 0; i < 8; i++)
		start_thread(copy_descriptors, NULL);
	await_signals();
}

static const struct scenario scenarios[] = {
	{ "healthy", healthy },
	{ "one-slow-worker", one_slow_worker },
	{ "deadlock", deadlock },
	{ "hung-job", hung_job },
	{ "crowd", crowd },
	{ "compute", compute },
	{ "pinned-compute", pinned_compute },
	{ "pinned-sleeper", pinned_sleeper },
	{ "cpu-hog", cpu_hog },
	{ "system-calls", make_system_calls },
	{ "kernel-contention", kernel_contention },
};

int main(int argc, char **argv)
{
	workload_init();
	choose(scenarios, argv[argc > 0])->run();
	return 0;
}
