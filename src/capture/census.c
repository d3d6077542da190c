#include "capture/census.h"

#include <stdio.h>
#include <sys/stat.h>

#include "common/clock.h"

/* The pause is random, so that it cannot keep step with the program. */
#define LEAST_PAUSE_MS 10
#define MOST_PAUSE_MS 40

/* It is also this many times what the last sample cost: 2.5% of a CPU at most. */
#define PAUSE_PER_COST 40

/* The first sample reads the program's tables, which the next need not pay for. */
#define LONGEST_FIRST_PAUSE_NS (100 * NS_PER_MS)

#define MOST_GOROUTINES 512

static void describe_descriptor(struct census *census, pid_t pid, struct parked *parked)
{
	struct stat file;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, parked->goroutine.descriptor);
	if (stat(path, &file))
		return;
	parked->is_pipe = S_ISFIFO(file.st_mode);
	if (S_ISSOCK(file.st_mode))
		parked->peer = upstreams_peer_of(census->upstreams, file.st_ino, pid,
						 &parked->awaits_reply);
}

/* net/http's caller holds no descriptor, but the reader of the same connection does. */
static void join_callers(GArray *all)
{
	g_autoptr(GHashTable) peers = g_hash_table_new(NULL, NULL);

	for_each_item(struct parked, parked, all)
		if (parked->peer && parked->goroutine.connection)
			g_hash_table_insert(peers, GSIZE_TO_POINTER(parked->goroutine.connection),
					    (void *)parked->peer);
	for_each_item(struct parked, parked, all)
		if (parked->goroutine.connection && parked->goroutine.kind != GOROUTINE_NETWORK)
			parked->peer = g_hash_table_lookup(
				peers, GSIZE_TO_POINTER(parked->goroutine.connection));
}

static void sample(struct census *census, struct thread *thread, u64 now)
{
	g_autoptr(GArray) read = g_array_new(FALSE, FALSE, sizeof(struct goroutine));
	g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct parked));
	const struct capture_sink *sink = census->upstreams->parties->tasks->sink;
	struct process *process = thread->process;
	u64 since = MAX(process->counted_at, MAX(process->born_at, census->started_at));
	u32 total;

	if (now <= since || !goroutines_sample(process->goroutines, MOST_GOROUTINES, read, &total))
		return;
	for_each_item(struct goroutine, goroutine, read) {
		struct parked parked = { *goroutine };

		if (!goroutine->stack)
			continue;
		if (goroutine->kind == GOROUTINE_NETWORK && !goroutine->accepting)
			describe_descriptor(census, process->pid, &parked);
		g_array_append_val(all, parked);
	}
	join_callers(all);
	sink->goroutines(sink->context, &(struct goroutine_sample){
						.thread = thread,
						.parked = all,
						.weight_ns = now - since,
						.scale = MAX((double)total / MOST_GOROUTINES, 1),
						.is_first = !process->counted_at,
					});
	process->counted_at = now;
}

void census_take(struct census *census, u64 now)
{
	const struct tasks *tasks = census->upstreams->parties->tasks;
	u64 cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID), pause_ns;
	bool any = false, any_new = false;
	GHashTableIter each;
	void *value;

	g_hash_table_iter_init(&each, tasks->living);
	while (g_hash_table_iter_next(&each, NULL, &value)) {
		struct process *process = value;
		struct thread *thread;

		if (!process->runtime || process->in_exec)
			continue;
		process->goroutines = process->goroutines ?: goroutines_open(process->program);
		thread = tasks_thread_of_tid(tasks, process->pid);
		if (!process->goroutines || !thread)
			continue;
		any = true;
		any_new |= !process->counted_at;
		sample(census, thread, now);
	}
	pause_ns = PAUSE_PER_COST * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
	if (any_new && now < census->started_at + NS_PER_S)
		pause_ns = MIN(pause_ns, LONGEST_FIRST_PAUSE_NS);
	pause_ns = MAX(pause_ns, g_random_int_range(LEAST_PAUSE_MS, MOST_PAUSE_MS) * NS_PER_MS);
	census->due_at = any ? now + pause_ns : 0;
}
