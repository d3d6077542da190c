/* classes SCENARIO [PATH]: ten waits of one class, in the function that the scenario names. */
#include "scenario.h"

#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/syscall.h>

#define PAGE 4096

static const char *path;

static pid_t start_sleep(void)
{
	pid_t child = fork_helper("forked");

	if (child == 0)
		must(execlp("sleep", "sleep", "0.02", NULL));
	return child;
}

FRAME void child_waitpid(void)
{
	waitpid(start_sleep(), NULL, 0); /* mark: child_waitpid */
}

FRAME void child_waitid_pidfd(void)
{
	int pidfd = must(syscall(SYS_pidfd_open, start_sleep(), 0));
	siginfo_t exited;

	must(waitid(P_PIDFD, pidfd, &exited, WEXITED)); /* mark: child_waitid_pidfd */
	close(pidfd);
}

FRAME void child_poll_pidfd(void)
{
	struct pollfd pidfd = { must(syscall(SYS_pidfd_open, start_sleep(), 0)), POLLIN, 0 };

	must(poll(&pidfd, 1, -1)); /* mark: child_poll_pidfd */
	close(pidfd.fd);
	wait(NULL);
}

FRAME void child_system(void)
{
	must(system("exec sleep 0.02")); /* mark: child_system */
}

/* The parent waits, killable, in state D. */
FRAME void child_vfork(void)
{
	// NOLINTBEGIN(clang-analyzer-*fork): the child is slow to exit on purpose.
	if (vfork() == 0) { /* mark: child_vfork */
		sleep_ms(20);
		_exit(0);
	}
	// NOLINTEND(clang-analyzer-*fork)
	wait(NULL);
}

static char block[1 << 20] __attribute__((aligned(PAGE)));

FRAME void file_fdatasync(void)
{
	int fd = must(open(path, O_WRONLY | O_CREAT | O_APPEND, 0600));

	must(write(fd, block, sizeof(block)));
	must(fdatasync(fd)); /* mark: file_fdatasync */
	close(fd);
}

FRAME void file_direct_read(void)
{
	int fd = must(open(path, O_RDONLY | O_DIRECT));

	while (must(read(fd, block, sizeof(block)))) /* mark: file_direct_read */
		continue;
	close(fd);
}

FRAME void pipe_full(void)
{
	FILE *consumer = popen("sleep 0.02; exec cat >/dev/null", "w");

	must(write(fileno(consumer), block, sizeof(block))); /* mark: pipe_full */
	pclose(consumer);
}

FRAME void take_flock(int fd)
{
	must(flock(fd, LOCK_EX)); /* mark: lock_flock */
}

FRAME void take_fcntl(int fd)
{
	must(fcntl(fd, F_SETLKW, &(struct flock){ .l_type = F_WRLCK })); /* mark: lock_fcntl */
}

static void contend_for_file(void (*take)(int fd))
{
	int taken[2];
	char byte = 0;

	must(pipe(taken));
	pid_t holder = fork_helper("holder");
	int fd = must(open(path, O_RDWR | O_CREAT, 0600));
	if (holder == 0) {
		take(fd);
		must(write(taken[1], &byte, 1));
		sleep_ms(20);
		_exit(0);
	}
	must(read(taken[0], &byte, 1));
	take(fd);
	close(fd);
	wait(NULL);
}

FRAME void lock_flock(void)
{
	contend_for_file(take_flock);
}

FRAME void lock_fcntl(void)
{
	contend_for_file(take_fcntl);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t mutex_taken;

FRAME void *hold_mutex(void *unused)
{
	pthread_mutex_lock(&mutex);
	pthread_barrier_wait(&mutex_taken);
	sleep_ms(20); /* mark: hold_mutex */
	pthread_mutex_unlock(&mutex);
	return unused;
}

FRAME void lock_mutex(void)
{
	pthread_barrier_init(&mutex_taken, NULL, 2);
	pthread_t holder = start_thread(hold_mutex, NULL);
	pthread_barrier_wait(&mutex_taken);
	pthread_mutex_lock(&mutex); /* mark: lock_mutex */
	pthread_mutex_unlock(&mutex);
	pthread_join(holder, NULL);
}

FRAME void sleep_nanosleep(void)
{
	sleep_ms(20); /* mark: sleep_nanosleep */
}

FRAME void sleep_select(void)
{
	select(0, NULL, NULL, NULL, &(struct timeval){ .tv_usec = 20000 }); /* mark: sleep_select */
}

FRAME void sleep_poll(void)
{
	poll(NULL, 0, 20); /* mark: sleep_poll */
}

FRAME void stopped_by_signal(void)
{
	pid_t resumer = fork_helper("resumer");

	if (resumer == 0) {
		for (;;) {
			sleep_ms(20);
			kill(getppid(), SIGCONT);
		}
	}
	raise(SIGSTOP); /* mark: stopped_by_signal */
	end_helper(resumer);
}

static int faults;

static void *supply_page(void *page)
{
	struct uffdio_zeropage zero = { .range = { (unsigned long)page, PAGE } };

	sleep_ms(20);
	must(ioctl(faults, UFFDIO_ZEROPAGE, &zero));
	return NULL;
}

/* An anonymous page that is slow to arrive, as from swap. */
FRAME void memory_fault(void)
{
	char *page = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_register range = { .range = { (unsigned long)page, PAGE },
					 .mode = UFFDIO_REGISTER_MODE_MISSING };

	faults = must(syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY));
	must(ioctl(faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	must(ioctl(faults, UFFDIO_REGISTER, &range));
	pthread_t supplier = start_thread(supply_page, page);
	(void)*(volatile char *)page; /* mark: memory_fault */
	pthread_join(supplier, NULL);
	close(faults);
}

FRAME void other_message_queue(void)
{
	int queue = must(msgget(IPC_PRIVATE, 0600));
	long message = 1;

	if (fork_helper("sender") == 0) {
		sleep_ms(20);
		_exit(msgsnd(queue, &message, 0, 0));
	}
	must(msgrcv(queue, &message, 0, 0, 0)); /* mark: other_message_queue */
	msgctl(queue, IPC_RMID, NULL);
	wait(NULL);
}

#define ROW(function)               \
	{                           \
#function, function \
	}

static const struct scenario scenarios[] = {
	ROW(child_waitpid),    ROW(child_waitid_pidfd),	 ROW(child_poll_pidfd),
	ROW(child_system),     ROW(child_vfork),	 ROW(file_fdatasync),
	ROW(file_direct_read), ROW(pipe_full),		 ROW(lock_flock),
	ROW(lock_fcntl),       ROW(lock_mutex),		 ROW(sleep_nanosleep),
	ROW(sleep_select),     ROW(sleep_poll),		 ROW(stopped_by_signal),
	ROW(memory_fault),     ROW(other_message_queue),
};

int main(int argc, char **argv)
{
	workload_init();
	path = argv[argc - 1];
	for (int i = 0; i < 10; i++)
		choose(scenarios, argv[1])->run();
	return 0;
}
