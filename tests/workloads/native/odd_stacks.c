/* Waits on stacks that are hard to walk or to name. The first argument chooses one. */
#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline, noipa)) /* NOLINT: gcc builds this */

static volatile int sink;

static OWN_FRAME void nap(void)
{
	sink = usleep(50000); /* NOLINT: also in a signal handler */
}

static OWN_FRAME void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		nap();
	sink = depth;
}

static OWN_FRAME void in_deep(char **arguments)
{
	recurse(atoi(arguments[0]));
	sink = 0;
}

static OWN_FRAME void handler(int number)
{
	nap();
	sink = number;
}

static OWN_FRAME void in_signal(char **arguments __attribute__((unused)))
{
	signal(SIGUSR1, handler);
	sink = raise(SIGUSR1);
}

static OWN_FRAME void in_vfork(char **arguments __attribute__((unused)))
{
	if (!vfork()) {	       /* NOLINT: waiting in vfork is the point */
		usleep(50000); /* NOLINT */
		_exit(0);
	}
	sink = wait(NULL);
}

static OWN_FRAME void in_popen(char **arguments __attribute__((unused)))
{
	for (int i = 0; i < 20; i++)
		sink = pclose(popen(":", "r"));
}

/* Two processes on one CPU preempt each other, mostly inside the vDSO. */
static OWN_FRAME void in_vdso(char **arguments __attribute__((unused)))
{
	struct timespec start, now;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	sink = fork();
	clock_gettime(CLOCK_MONOTONIC, &start);
	do
		clock_gettime(CLOCK_MONOTONIC, &now);
	while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < 500);
	sink = wait(NULL);
}

/* Runs two plugins, one after the other at the same address, and then a program. */
static OWN_FRAME void in_plugins(char **arguments)
{
	for (int i = 0; i < 2; i++) {
		void *plugin = dlopen(arguments[i], RTLD_NOW);
		int (*run)(void) = (int (*)(void))dlsym(plugin, "run");

		printf("at %p\n", (void *)run);
		sink = run();
		dlclose(plugin);
	}
	fflush(stdout);
	execv(arguments[2], arguments + 2);
}

static void *executable(const unsigned char *code, size_t size)
{
	return memcpy(mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		      code, size);
}

/* Calls nap() from generated code whose frame pointer points at itself. */
static OWN_FRAME void in_looped(char **arguments __attribute__((unused)))
{
	/* push %rbp; push %rdi; push %rdi; mov %rsp, %rbp; mov %rbp, (%rbp); call *%rdi; ... */
	static const unsigned char code[] = { 0x55, 0x57, 0x57, 0x48, 0x89, 0xe5, 0x48, 0x89,
					      0x6d, 0x00, 0xff, 0xd7, 0x5f, 0x5f, 0x5d, 0xc3 };

	((void (*)(void (*)(void)))executable(code, sizeof(code)))(nap);
	sink = 0;
}

/* Twice generates code that calls nap(), and lists it in the perf map. */
static OWN_FRAME void in_generated(char **arguments __attribute__((unused)))
{
	/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
	static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
	char path[32];
	FILE *map;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "w");
	for (int i = 0; i < 2; i++) {
		void *page = executable(code, sizeof(code));

		fprintf(map, "%lx %zx compiled_%d\n", (unsigned long)page, sizeof(code), i);
		fflush(map);
		/* The longer wait decides which stack its finding shows. */
		for (int naps = 0; naps < 3 + 6 * i; naps++)
			((void (*)(void (*)(void)))page)(nap);
	}
	fclose(map);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(char **arguments);
	} modes[] = {
		{ "deep", in_deep },	       { "signal", in_signal }, { "vfork", in_vfork },
		{ "popen", in_popen },	       { "vdso", in_vdso },	{ "plugins", in_plugins },
		{ "generated", in_generated }, { "looped", in_looped },
	};

	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(modes[0]); i++) {
		if (!strcmp(argv[1], modes[i].name)) {
			modes[i].run(argv + 2);
			return 0;
		}
	}
	return 2;
}
