#include "analysis/difference.h"

/* A wait of one thread, as many times a second as given. */
struct wait {
	enum wait_class class;
	const char *resource, *function;
	u32 line;
	u32 times, ms;
	const char *source;
	bool asynchronous;
};

#define WAITS(...) ((const struct wait[]){ __VA_ARGS__, {} })

static void wait_add(struct profile *profile, const struct wait *wait, const char *file)
{
	const struct frame *site = frame_intern(&(struct frame){ .function = wait->function,
								 .file = file,
								 .line = wait->line,
								 .kind = FRAME_PYTHON });
	struct cause cause = { .class = wait->class,
			       .asynchronous = wait->asynchronous,
			       .action = intern("waiting for"),
			       .resource = intern(wait->resource),
			       .group = intern(wait->resource),
			       .stack = stack_intern(&site, 1) };

	profile_add_tally(profile, &(struct tally){ .cause = cause_intern(&cause),
						    .bucket = bucket_of(wait->ms * NS_PER_MS),
						    .count = wait->times,
						    .total_ns = wait->times * wait->ms * NS_PER_MS,
						    .max_ns = wait->ms * NS_PER_MS });
	if (wait->source && !profile_source(profile, site))
		profile_add_source(profile, site, wait->line, g_strsplit(wait->source, "\n", 0));
}

static struct analysis *run_of(const struct wait *waits, u32 seconds, const char *file)
{
	struct profile *profile = profile_new();
	struct process_info *process = profile_add_process(profile);
	struct thread_info *thread = profile_add_thread(profile);
	struct selection selection;

	profile->target = process->name = process->command = thread->name = intern("app");
	profile->complete = true;
	thread->process = process;
	for (u32 slice = 0; slice < seconds; slice++) {
		struct usage usage = { slice, 0, { NS_PER_S, { [STATE_ON_CPU] = NS_PER_S } } };

		for (const struct wait *wait = waits; wait->resource; wait++) {
			s64 ns = wait->asynchronous ? 0 : wait->times * wait->ms * NS_PER_MS;

			wait_add(profile, wait, file);
			usage.totals.state_ns[class_state(wait->class)] += ns;
			usage.totals.state_ns[STATE_ON_CPU] -= ns;
		}
		g_array_append_val(profile->usages, usage);
		profile_seal(profile, (slice + 1) * NS_PER_S, &(struct quality){});
	}
	selection = selection_whole(profile);
	return analysis_new(profile, &selection);
}

static u32 line_of(const struct side *side)
{
	return side->finding ? side->finding->cause->site->line : 0;
}

/* `expected` lists each change as KIND:LINE>LINE. The runs differ in length and in directory. */
static void check(const struct wait *before, const struct wait *after, const char *expected,
		  double regression)
{
	struct analysis *runs[] = { run_of(before, 2, "/v1/app.py"),
				    run_of(after, 5, "/v2/app.py") };
	struct difference *difference = difference_new(runs[0], runs[1]);
	g_autoptr(GString) found = g_string_new(NULL);

	for_each_item(struct change, change, difference->changes)
		if (change_side(change)->finding->cause->class != CLASS_ON_CPU)
			g_string_append_printf(found, "%s:%u>%u ", change_name(change->kind),
					       line_of(&change->before), line_of(&change->after));
	g_assert_cmpstr(g_strchomp(found->str), ==, expected);
	g_assert_cmpfloat_with_epsilon(difference_worst(difference)->regression, regression, 1e-6);
	difference_free(difference);
	for (int i = 0; i < 2; i++) {
		struct profile *profile = (struct profile *)runs[i]->profile;

		analysis_free(runs[i]);
		profile_free(profile);
	}
}

static void test_kinds(void)
{
	check(WAITS({ CLASS_PIPE, "sh", "a", 1, 40, 10 }, { CLASS_FILE, "/log", "b", 2, 10, 10 },
		    { CLASS_LOCK, "mutex", "c", 3, 20, 10 },
		    { CLASS_SLEEP, "timer", "d", 4, 9, 9 }),
	      WAITS({ CLASS_CHILD, "sh", "a", 1, 3, 10 }, { CLASS_FILE, "/log", "b", 2, 30, 10 },
		    { CLASS_LOCK, "mutex", "c", 3, 10, 10 },
		    { CLASS_SLEEP, "timer", "d", 4, 9, 9 }),
	      "went:1>0 grew:2>2 shrank:3>3 came:0>1 same:4>4", 0);
}

static void test_new_ports(void)
{
	check(WAITS({ CLASS_NETWORK, "127.0.0.1:39001", "get", 9, 20, 10 },
		    { CLASS_NETWORK, "127.0.0.1:39002", "get", 9, 10, 10 }),
	      (const struct wait[]){ {} }, "went:9>0", 0);
	check(WAITS({ CLASS_NETWORK, "127.0.0.1:4001", "get", 5, 30, 10 }),
	      WAITS({ CLASS_NETWORK, "127.0.0.1:39001", "get", 9, 20, 10 },
		    { CLASS_NETWORK, "127.0.0.1:39002", "get", 9, 10, 10 }),
	      "same:5>9", 0);
	check(WAITS({ CLASS_FILE, "/tmp/tmpabcd", "save", 5, 30, 10, "os.fsync(f)" }),
	      WAITS({ CLASS_FILE, "/tmp/tmpwxyz", "save", 9, 30, 10, "  os.fsync(f)" }), "same:5>9",
	      0);
}

static void test_ports_that_stay_are_kept_apart(void)
{
	check(WAITS({ CLASS_NETWORK, "10.0.0.1:5432", "get", 5, 10, 30 },
		    { CLASS_NETWORK, "10.0.0.1:6379", "get", 5, 10, 10 }),
	      WAITS({ CLASS_NETWORK, "10.0.0.1:5432", "get", 5, 10, 10 },
		    { CLASS_NETWORK, "10.0.0.1:6379", "get", 5, 10, 25 }),
	      "shrank:5>5 grew:5>5", 1.5);
}

/* The second wait moves to the line that the first one had. */
static void test_shifted_lines(void)
{
	check(WAITS({ CLASS_SLEEP, "timer", "f", 10, 10, 30 },
		    { CLASS_SLEEP, "timer", "f", 11, 10, 5 }),
	      WAITS({ CLASS_SLEEP, "timer", "f", 10, 10, 5 }), "went:10>0 same:11>10", 0);
	check(WAITS({ CLASS_SLEEP, "timer", "f", 10, 10, 30, "a()" },
		    { CLASS_SLEEP, "timer", "f", 11, 10, 5, "b()" }),
	      WAITS({ CLASS_SLEEP, "timer", "f", 10, 10, 25, "b()" }), "went:10>0 grew:11>10", 4);
	check(WAITS({ CLASS_SLEEP, "timer", "old", 10, 10, 30, "a()" }),
	      WAITS({ CLASS_SLEEP, "timer", "new", 50, 10, 30, "a()" }), "same:10>50", 0);
	check(WAITS({ CLASS_SLEEP, "timer", "old", 10, 10, 30 }),
	      WAITS({ CLASS_SLEEP, "timer", "new", 10, 10, 15 }), "went:10>0 came:0>10", 0);
}

static void test_regressions(void)
{
	const struct wait sleep = { CLASS_SLEEP, "timer", "f", 1, 50, 10 };

	/* More waits of the same length. */
	check(WAITS(sleep), WAITS({ CLASS_SLEEP, "timer", "f", 1, 75, 10 }), "grew:1>1", 0.5);
	/* The same share of a thread, at half the pace. */
	check(WAITS(sleep), WAITS({ CLASS_SLEEP, "timer", "f", 1, 25, 20 }), "same:1>1", 1);
	/* A new wait that takes another's room; and the fix, after which that one takes it back. */
	check(WAITS(sleep),
	      WAITS({ CLASS_SLEEP, "timer", "f", 1, 10, 10 }, { CLASS_PIPE, "sh", "f", 2, 10, 41 }),
	      "came:0>2 shrank:1>1", 0.82);
	check(WAITS({ CLASS_SLEEP, "timer", "f", 1, 10, 10 }, { CLASS_PIPE, "sh", "f", 2, 10, 41 }),
	      WAITS(sleep), "went:2>0 grew:1>1", 0);
	/* Noise, and a wait that holds no thread. */
	check(WAITS({ CLASS_SLEEP, "timer", "f", 1, 1, 1 }),
	      WAITS({ CLASS_SLEEP, "timer", "f", 1, 1, 9 }), "grew:1>1", 0);
	check(WAITS(sleep), WAITS(sleep, { CLASS_RUNQUEUE, "cc", "f", 2, 30, 1 }),
	      "came:0>2 same:1>1", 0);
	check(WAITS(sleep), WAITS({ CLASS_NETWORK, "db", "f", 2, 90, 10, .asynchronous = true }),
	      "came:0>2 went:1>0", 0);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/difference/kinds", test_kinds);
	g_test_add_func("/difference/new-ports", test_new_ports);
	g_test_add_func("/difference/ports-that-stay", test_ports_that_stay_are_kept_apart);
	g_test_add_func("/difference/shifted-lines", test_shifted_lines);
	g_test_add_func("/difference/regressions", test_regressions);
	return g_test_run();
}
