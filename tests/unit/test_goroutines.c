/* Parked goroutines of a stripped child, against what its own runtime.Stack prints. */
#include "go_build.h"
#include "runtimes/goroutines.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#define EVERY G_MAXUINT32
#define CROWD 20000

struct child {
	GPid pid;
	FILE *input, *output;
	u64 listener, connection, mutex, written, read;
	struct symbols *symbols;
	struct space *space;
	struct program *program;
	struct goroutines *reader;
	GArray *sample;
	u32 total;
};

static char *read_line(struct child *child)
{
	char *line = NULL;
	size_t size = 0;

	g_assert_cmpint(getline(&line, &size, child->output), >, 0);
	return line;
}

/* Returns the one line that answers. */
static char *command(struct child *child, const char *text)
{
	fprintf(child->input, "%s\n", text);
	fflush(child->input);
	return read_line(child);
}

static void take_sample(struct child *child, u32 most)
{
	g_array_set_size(child->sample, 0);
	g_assert_true(goroutines_sample(child->reader, most, child->sample, &child->total));
}

static bool is_in(const struct goroutine *goroutine, const char *function)
{
	for (u32 i = 0; goroutine->stack && i < goroutine->stack->depth; i++)
		if (!g_strcmp0(goroutine->stack->frames[i]->function, function))
			return true;
	return false;
}

static u32 count_in(const struct child *child, const char *function)
{
	u32 count = 0;

	for_each_item(const struct goroutine, goroutine, child->sample)
		count += is_in(goroutine, function);
	return count;
}

/* Samples until `count` goroutines are parked in `function`, and gives the first. */
static struct goroutine await(struct child *child, const char *function, u32 count)
{
	for (u32 tries = 0; take_sample(child, EVERY), count_in(child, function) < count; tries++) {
		if (tries > 10000)
			g_error("no goroutine is parked in %s", function);
		g_usleep(3000);
	}
	for_each_item(const struct goroutine, goroutine, child->sample)
		if (is_in(goroutine, function))
			return *goroutine;
	g_assert_not_reached();
}

static void start(struct child *child, char *program)
{
	char *words[] = { program, NULL }, *next;
	u64 *facts[] = { &child->listener, &child->connection, &child->mutex, &child->written,
			 &child->read };
	g_autofree char *line = NULL;
	int input, output;

	g_assert_true(g_spawn_async_with_pipes(NULL, words, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL,
					       NULL, &child->pid, &input, &output, NULL, NULL));
	child->input = fdopen(input, "w");
	child->output = fdopen(output, "r");
	line = read_line(child);
	next = line;
	for (u32 i = 0; i < G_N_ELEMENTS(facts); i++)
		*facts[i] = g_ascii_strtoull(next, &next, 0);
	child->symbols = symbols_new();
	child->space = space_open(child->symbols, child->pid);
	child->program = program_new(&quiet_sink, child->space, child->pid);
	g_assert_null(goroutines_open(child->program));
	program_probe(child->program);
	child->reader = goroutines_open(child->program);
	g_assert_nonnull(child->reader);
	child->sample = g_array_new(FALSE, FALSE, sizeof(struct goroutine));
}

static void stop(struct child *child)
{
	kill(child->pid, SIGKILL);
	waitpid(child->pid, NULL, 0);
	g_assert_false(goroutines_sample(child->reader, EVERY, child->sample, &child->total));
	fclose(child->input);
	fclose(child->output);
	g_array_unref(child->sample);
	goroutines_free(child->reader);
	program_free(child->program);
	space_free(child->space);
	symbols_free(child->symbols);
}

/* Whether a frame is one that runtime.Stack prints in every version. */
static bool is_compared(const char *function)
{
	return !g_str_has_prefix(function, "runtime.") && !strstr(function, ".runtime_") &&
	       !strstr(function, ".gowrap");
}

static char *our_lines(const struct stack *stack)
{
	GString *text = g_string_new(NULL);

	for (u32 i = 0; i < stack->depth; i++)
		if (is_compared(stack->frames[i]->function))
			g_string_append_printf(text, "%s %s:%u\n", stack->frames[i]->function,
					       stack->frames[i]->file, stack->frames[i]->line);
	return g_string_free(text, FALSE);
}

static char *their_lines(const char *stacks, u64 id)
{
	g_autoptr(GRegex) frame =
		g_regex_new("^(\\S+)\\(.*\\)\\n\\t(\\S+)", G_REGEX_MULTILINE, 0, NULL);
	g_autofree char *title = g_strdup_printf("\ngoroutine %" G_GUINT64_FORMAT " [", id);
	const char *begin = strstr(stacks, title);
	g_autoptr(GMatchInfo) match = NULL;
	GString *text = g_string_new(NULL);

	g_assert_nonnull(begin);
	g_regex_match_full(frame, begin, strstr(begin, "\ncreated by") - begin, 0, 0, &match, NULL);
	for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
		g_auto(GStrv) parts = g_match_info_fetch_all(match);

		if (is_compared(parts[1]))
			g_string_append_printf(text, "%s %s\n", parts[1], parts[2]);
	}
	return g_string_free(text, FALSE);
}

static void check_stack(struct child *child, const struct goroutine *goroutine)
{
	g_autofree char *quoted = command(child, "stacks"), *stacks = g_strcompress(quoted);
	g_autofree char *ours = our_lines(goroutine->stack);
	g_autofree char *theirs = their_lines(stacks, goroutine->id);

	g_assert_cmpstr(ours, ==, theirs);
	g_assert_cmpstr(goroutine->stack->frames[goroutine->stack->depth - 1]->function, ==,
			"runtime.goexit");
}

static void test_kinds(struct child *child)
{
	const struct {
		const char *function;
		enum goroutine_kind kind;
		int descriptor;
		u64 mutex;
	} rows[] = {
		{ "main.inAccept", GOROUTINE_NETWORK, (int)child->listener, 0 },
		{ "main.inRead", GOROUTINE_NETWORK, (int)child->connection, 0 },
		{ "main.inWrite", GOROUTINE_NETWORK, (int)child->connection, 0 },
		{ "main.inReceive", GOROUTINE_CHANNEL, -1, 0 },
		{ "main.inSend", GOROUTINE_CHANNEL, -1, 0 },
		{ "main.inSelect", GOROUTINE_SELECT, -1, 0 },
		{ "main.inMutex", GOROUTINE_MUTEX, -1, child->mutex },
		{ "main.inReadLock", GOROUTINE_MUTEX, -1, child->written },
		{ "main.inWriteLock", GOROUTINE_MUTEX, -1, child->read },
		{ "main.inGroup", GOROUTINE_WAIT_GROUP, -1, 0 },
		{ "main.inSleep", GOROUTINE_SLEEP, -1, 0 },
		{ "main.inCond", GOROUTINE_COND, -1, 0 },
	};

	for (u32 i = 0; i < G_N_ELEMENTS(rows); i++) {
		struct goroutine goroutine = await(child, rows[i].function, 1);

		g_test_message("%s", rows[i].function);
		g_assert_cmpint(goroutine.kind, ==, rows[i].kind);
		g_assert_cmpint(goroutine.descriptor, ==, rows[i].descriptor);
		g_assert_cmphex(goroutine.mutex, ==, rows[i].mutex);
		g_assert_cmpint(goroutine.accepting, ==, is_in(&goroutine, "main.inAccept"));
		g_assert_cmpint(goroutine.writing, ==, is_in(&goroutine, "main.inWrite"));
		g_assert_false(goroutine.of_runtime);
		check_stack(child, &goroutine);
	}
	g_assert_true(await(child, "runtime.forcegchelper", 1).of_runtime);
	g_assert_cmpuint(count_in(child, "main.inSystemCall"), ==, 0);
}

static void test_same_wait(struct child *child)
{
	u32 new_waits = 0;

	/* On its way there it may be parked for the collector. */
	for (u32 tries = 0; await(child, "main.inSleep", 1).kind != GOROUTINE_SLEEP; tries++)
		g_assert_cmpuint(tries, <, 100000);
	for (u32 tries = 0; new_waits < 10; tries++) {
		g_assert_cmpuint(tries, <, 5000);
		g_usleep(3000);
		g_assert_true(await(child, "main.inSleep", 1).same_wait);
		new_waits += !await(child, "main.inTicks", 1).same_wait;
	}
}

/* Their stacks change while they are read. Whatever is reported must be one that existed. */
static void test_moving(struct child *child)
{
	g_free(command(child, "rally"));
	for (u32 i = 0; i < 5000; i++) {
		take_sample(child, EVERY);
		for_each_item(const struct goroutine, goroutine, child->sample) {
			const struct stack *stack = goroutine->stack;

			if (!stack)
				continue;
			g_assert_cmpstr(stack->frames[stack->depth - 1]->function, ==,
					"runtime.goexit");
			g_assert_true(!is_in(goroutine, "main.serve") ||
				      is_in(goroutine, "runtime.chansend"));
			g_assert_true(!is_in(goroutine, "main.await") ||
				      is_in(goroutine, "runtime.chanrecv"));
		}
	}
}

static void test_sampling(struct child *child)
{
	const u32 most = 500, rounds = 400;
	double estimate = 0;

	g_free(command(child, G_STRINGIFY(CROWD)));
	await(child, "main.inCrowd", CROWD);
	g_assert_cmpuint(count_in(child, "main.inCrowd"), ==, CROWD);
	for (u32 round = 0; round < rounds; round++) {
		take_sample(child, most);
		g_assert_cmpuint(child->sample->len, <=, most);
		g_assert_cmpuint(count_in(child, "main.inCrowd"), >=, most - 2);
		for_each_item(const struct goroutine, goroutine, child->sample)
			if (goroutine->stack && !goroutine->of_runtime &&
			    !is_in(goroutine, "main.inCrowd"))
				estimate += (double)child->total / most / rounds;
	}
	/* The other parked ones number 14, and the standard error is about 1.1. */
	g_assert_cmpfloat_with_epsilon(estimate, 14, 6);
}

static void with_child(gconstpointer data)
{
	void (*test)(struct child *) = data;
	struct go_build built;
	struct child child;

	if (!go_build_workload("parked.go", "-buildmode=pie", &built))
		return;
	start(&child, built.program);
	test(&child);
	stop(&child);
	go_build_clear(&built);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_data_func("/goroutines/kinds", test_kinds, with_child);
	g_test_add_data_func("/goroutines/same_wait", test_same_wait, with_child);
	g_test_add_data_func("/goroutines/moving", test_moving, with_child);
	g_test_add_data_func("/goroutines/sampling", test_sampling, with_child);
	return g_test_run();
}
