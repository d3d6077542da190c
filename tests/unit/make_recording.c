/*
 * Writes a made-up recording with known figures, for tests and benchmarks of the outputs.
 *
 *   make_recording FILE shop | machine [SERVICE] | hostile NAME | stacks COUNT | deep FRAMES
 */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "profile/recording.h"

#define SECONDS 4
#define CPUS 8

static struct profile *profile;
static u64 lost_events;

static const struct frame *frame_at(const char *function, const char *file, u32 line)
{
	return frame_intern(&(struct frame){ .function = function,
					     .file = file,
					     .line = line,
					     .module = file ? "/srv/shop" : NULL,
					     .kind = file ? FRAME_NATIVE : FRAME_KERNEL,
					     .role = file ? ROLE_APPLICATION : ROLE_RUNTIME });
}

/* main calls `function`, which enters the kernel. */
static const struct stack *stack_in(const char *function, const char *file, u32 line)
{
	const struct frame *frames[] = { frame_at("schedule", NULL, 0),
					 frame_at(function, file, line),
					 frame_at("main", "/srv/main.c", 9) };

	return stack_intern(frames, G_N_ELEMENTS(frames));
}

static struct cause cause_of(enum wait_class class, const char *resource, const struct stack *stack)
{
	return (struct cause){ .class = class,
			       .action = intern("waiting for"),
			       .resource = intern(resource),
			       .group = intern(resource),
			       .stack = stack };
}

static u32 add_thread(const char *process_name, const char *name)
{
	struct process_info *process = profile_add_process(profile);
	struct thread_info *thread = profile_add_thread(profile);

	process->pid = thread->tid = 100 + thread->index;
	process->name = process->command = intern(process_name);
	thread->process = process;
	thread->name = intern(name);
	thread->affinity = intern("0-7");
	thread->cpus_allowed = CPUS;
	return thread->index;
}

/* Charges one wait to a thread in the open slice. */
static void spend(u32 thread, struct cause cause, u64 ns, u16 flags)
{
	struct usage usage = { .slice = profile->slices->len, .thread = thread };

	profile_add_tally(profile, &(struct tally){ .thread = thread,
						    .cause = cause_intern(&cause),
						    .bucket = bucket_of(ns),
						    .flags = flags,
						    .count = 1,
						    .total_ns = ns,
						    .max_ns = ns });
	if (cause.asynchronous)
		return;
	usage.totals.wall_ns = usage.totals.state_ns[class_state(cause.class)] = ns;
	usage.totals.waits = cause.class != CLASS_ON_CPU;
	if (profile->usages->len) {
		struct usage *last =
			&g_array_index(profile->usages, struct usage, profile->usages->len - 1);

		if (last->slice == usage.slice && last->thread == thread) {
			totals_add(&last->totals, &usage.totals);
			return;
		}
	}
	g_array_append_val(profile->usages, usage);
}

static void seal(void)
{
	profile_seal(profile, (profile->slices->len + 1) * NS_PER_S,
		     &(struct quality){ .lost_events = lost_events });
}

/* Every second: a busy thread, one that is idle, one without a stack, and an upstream's wait. */
static void make_shop(void)
{
	struct cause pipe = cause_of(CLASS_PIPE, "sleep 1", stack_in("token", "/srv/auth.c", 5));
	struct cause disk = cause_of(CLASS_FILE, "/srv/log", stack_in("audit", "/srv/log.c", 7));
	struct cause work = cause_of(CLASS_ON_CPU, "", stack_in("render", "/srv/page.c", 3));
	struct cause idle = cause_of(CLASS_NETWORK, ":80", stack_in("listen", "/srv/net.c", 2));
	struct cause query = cause_of(CLASS_NETWORK, "db:5432", stack_in("ask", "/srv/db.c", 4));
	u32 busy = add_thread("shop", "shop"), listener = add_thread("shop", "listener");
	u32 stackless = add_thread("shop", "worker 7");

	idle.idleness = IDLE_ALWAYS;
	idle.reason = intern("waiting for a connection");
	query.asynchronous = true;
	lost_events = 17;
	for (int second = 0; second < SECONDS; second++) {
		spend(busy, pipe, 600 * NS_PER_MS, 0);
		spend(busy, disk, 300 * NS_PER_MS, TALLY_ESTIMATED);
		spend(busy, work, 100 * NS_PER_MS, 0);
		spend(busy, query, 250 * NS_PER_MS, 0);
		spend(listener, idle, NS_PER_S, 0);
		spend(stackless, cause_of(CLASS_LOCK, "lock 3", stack_intern(NULL, 0)), NS_PER_S,
		      0);
		seal();
	}
}

/* Everything that a target can name has this name. */
static void make_hostile(const char *name)
{
	struct cause cause = cause_of(CLASS_PIPE, name, stack_in(name, name, 1)), idle;
	u32 thread = add_thread(name, text_interned("%s 7", name));

	profile->target = profile->host = profile->kernel = name;
	profile_add_notice(profile, name);
	profile_add_source(profile, cause.stack->frames[1], 1,
			   g_strdupv((char *[]){ (char *)name, NULL }));
	cause.waker = name;
	cause.waker_kind = WAKER_TASK;
	idle = cause;
	idle.idleness = IDLE_ALWAYS;
	idle.reason = name;
	spend(thread, cause, 750 * NS_PER_MS, 0);
	spend(thread, idle, 250 * NS_PER_MS, 0);
	seal();
}

/*
 * Distinct stacks of 24 frames: 4 shared, 8 from a call tree of 2,000 functions that forks five
 * ways at each level, then 12 in the kernel. Their lengths follow a long tail.
 */
static void make_stacks(u32 count)
{
	u32 thread = add_thread("shop", "shop");
	double harmonic = 0;

	for (u32 i = 0; i < count; i++)
		harmonic += 1.0 / (i + 10);
	for (u32 i = 0; i < count; i++) {
		const struct frame *frames[24];
		u32 depth = G_N_ELEMENTS(frames), function = 0;

		while (depth-- > 20)
			frames[depth] =
				frame_at(text_interned("start_%u", depth), "/srv/main.c", 1);
		for (u32 rest = i; depth >= 12; depth--, rest /= 5) {
			function = (function * 31 + rest % 5 + depth) % 2000;
			frames[depth] = frame_at(text_interned("handle_request_%u", function),
						 text_interned("/srv/part_%u.c", function / 20),
						 10 * function + rest % 5 + 1);
		}
		for (depth = 0; depth < 12; depth++)
			frames[depth] =
				frame_at(text_interned("kernel_%u_%u", i % 4, depth), NULL, 0);
		spend(thread,
		      cause_of(i % 4, text_interned("resource %u", i % 16),
			       stack_intern(frames, G_N_ELEMENTS(frames))),
		      (u64)(60.0 * NS_PER_S / harmonic / (i + 10)), 0);
	}
	profile_seal(profile, 60 * NS_PER_S, &(struct quality){ 0 });
}

static void make_deep(u32 depth)
{
	g_autofree const struct frame **frames = g_new(const struct frame *, depth);

	for (u32 i = 0; i < depth; i++)
		frames[i] = frame_at("recurse", "/srv/main.c", 1);
	spend(add_thread("shop", "shop"),
	      cause_of(CLASS_LOCK, "lock 3", stack_intern(frames, depth)), NS_PER_S, 0);
	seal();
}

int main(int argc, char **argv)
{
	int fd = argc > 2 ? open(argv[1], O_RDWR | O_CREAT | O_TRUNC, 0600) : -1;

	if (fd < 0)
		errx(2, "expected a file that can be written, and a scenario");
	profile = profile_new();
	profile->target = intern("shop (100)");
	profile->host = intern("example");
	profile->kernel = intern("6.1.0");
	profile->cpus = CPUS;
	profile->whole_machine = !strcmp(argv[2], "machine");
	profile->complete = true;
	if (argc == 3 || profile->whole_machine)
		make_shop();
	else if (!strcmp(argv[2], "hostile"))
		make_hostile(intern(argv[3]));
	else if (!strcmp(argv[2], "deep"))
		make_deep(atoi(argv[3]));
	else
		make_stacks(atoi(argv[3]));
	if (profile->whole_machine)
		((struct process_info *)profile->processes->pdata[0])->service = intern(argv[3]);
	if (recording_save(profile, fd) < 0)
		errx(1, "cannot write %s", argv[1]);
	profile_free(profile);
	return 0;
}
