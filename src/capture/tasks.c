#include "capture/tasks.h"

#include "capture/cgroups.h"
#include "common/clock.h"
#include "common/proc.h"

G_STATIC_ASSERT(COMMAND_BYTES == MOST_COMMAND_BYTES);

#define AFTERLIFE_NS NS_PER_S

/* A program that ends sooner may have had a runtime that was not found in time. */
#define PLAIN_AFTER_NS (10 * NS_PER_MS)

static void configure(void *context, pid_t pid, const struct walk_config *config)
{
	struct tasks *tasks = context;

	if (tasks->hooks->bpf && hooks_configure_walk(tasks->hooks, pid, config))
		tasks->sink->notice(
			tasks->sink->context,
			"Some processes have only native frames, as the kernel's table of "
			"interpreters is full; trace fewer at once.");
}

static void notice(void *context, const char *text)
{
	const struct capture_sink *sink = ((struct tasks *)context)->sink;

	sink->notice(sink->context, text);
}

void tasks_init(struct tasks *tasks, const struct capture_sink *sink, struct hooks *hooks,
		struct symbols *symbols)
{
	*tasks = (struct tasks){
		.sink = sink,
		.hooks = hooks,
		.symbols = symbols,
		.program_sink = { configure, notice, tasks },
		.processes = g_hash_table_new(NULL, NULL),
		.living = g_hash_table_new(NULL, NULL),
		.threads = g_hash_table_new(NULL, NULL),
		.tids = g_hash_table_new(NULL, NULL),
		.plain_programs = g_hash_table_new(NULL, NULL),
		.unprobed = g_ptr_array_new(),
	};
}

struct process *tasks_process(const struct tasks *tasks, pid_t pid)
{
	return g_hash_table_lookup(tasks->processes, GINT_TO_POINTER(pid));
}

struct thread *tasks_thread_of_tid(const struct tasks *tasks, pid_t tid)
{
	return g_hash_table_lookup(tasks->tids, GINT_TO_POINTER(tid));
}

static struct process *live_process(const struct tasks *tasks, pid_t pid)
{
	struct process *process = tasks_process(tasks, pid);

	return process && !process->exited_at ? process : NULL;
}

static void want_probe(struct tasks *tasks, struct process *process)
{
	if (!process->needs_probe)
		g_ptr_array_add(tasks->unprobed, process);
	process->needs_probe = true;
}

static struct process *process_add(struct tasks *tasks, const struct process *model)
{
	struct process *process = g_memdup2(model, sizeof(*model));

	g_hash_table_insert(tasks->processes, GINT_TO_POINTER(process->pid), process);
	g_hash_table_add(tasks->living, process);
	want_probe(tasks, process);
	tasks->sink->process(tasks->sink->context, process,
			     live_process(tasks, process->parent_pid));
	return process;
}

static bool runs_same_file(pid_t a, pid_t b)
{
	g_autofree char *a_link = g_strdup_printf("/proc/%d/exe", a);
	g_autofree char *b_link = g_strdup_printf("/proc/%d/exe", b);
	g_autofree char *a_file = g_file_read_link(a_link, NULL);
	g_autofree char *b_file = g_file_read_link(b_link, NULL);

	return a_file && !g_strcmp0(a_file, b_file);
}

/* One that has gone keeps the service that it had. */
static void find_service(const struct tasks *tasks, struct process *process)
{
	if (!tasks->with_services || !proc_name(process->pid))
		return;
	process->service = proc_is_kernel_thread(process->pid) ? intern(KERNEL_SERVICE)
							       : cgroup_service(process->pid);
}

struct process *tasks_adopt(struct tasks *tasks, pid_t pid)
{
	struct process *known = live_process(tasks, pid), process = { .pid = pid };

	if (known)
		return known;
	process.parent_pid = (pid_t)proc_status(pid, "PPid");
	process.name = proc_name(pid) ?: intern("unknown");
	process.command = proc_command(pid) ?: process.name;
	process.is_fork = proc_is_fork(pid) && runs_same_file(pid, process.parent_pid);
	find_service(tasks, &process);
	process.space = space_open(tasks->symbols, pid);
	process.program = program_new(&tasks->program_sink, process.space, pid);
	return process_add(tasks, &process);
}

struct thread *tasks_thread(struct tasks *tasks, const struct record_header *record)
{
	struct thread *thread =
		g_hash_table_lookup(tasks->threads, GUINT_TO_POINTER(record->thread));

	if (thread)
		return thread;
	thread = g_new0(struct thread, 1);
	thread->id = record->thread;
	thread->tid = (pid_t)record->tid;
	thread->read_at = record->time;
	thread->process = tasks_adopt(tasks, (pid_t)record->pid);
	thread->process->live_threads++;
	g_hash_table_insert(tasks->threads, GUINT_TO_POINTER(thread->id), thread);
	g_hash_table_insert(tasks->tids, GINT_TO_POINTER(thread->tid), thread);
	return thread;
}

void tasks_fork(struct tasks *tasks, const struct thread_record *record)
{
	const struct process *parent = live_process(tasks, (pid_t)record->parent_pid);
	struct process child = { .pid = (pid_t)record->header.pid };

	if (record->header.pid != record->header.tid || !parent)
		return;
	child.parent_pid = parent->pid;
	child.name = parent->name;
	child.command = parent->command;
	child.runtime = parent->runtime;
	child.service = parent->service;
	child.is_fork = true;
	child.needs_title = true;
	child.born_at = record->header.time;
	child.space = space_fork(parent->space, child.pid);
	child.program = program_fork(parent->program, child.space, child.pid);
	process_add(tasks, &child);
}

static void begin_program(struct tasks *tasks, struct process *process, const char *name,
			  const char *command)
{
	g_clear_pointer(&process->goroutines, goroutines_free);
	program_free(process->program);
	/* perf's record of this exec was lost, and so may the new mappings have been. */
	if (!process->in_exec) {
		space_free(process->space);
		process->space = space_open(tasks->symbols, process->pid);
	}
	process->program = program_new(&tasks->program_sink, process->space, process->pid);
	process->name = name;
	process->command = command ?: name;
	process->runtime = NULL;
	process->in_exec = process->needs_title = false;
	find_service(tasks, process);
	want_probe(tasks, process);
	tasks->sink->process(tasks->sink->context, process, NULL);
}

void tasks_exec(struct tasks *tasks, const struct exec_record *record)
{
	struct thread *thread = tasks_thread(tasks, &record->header);
	size_t command_size = record->header.size - offsetof(struct exec_record, command);
	g_autofree char *name = g_strndup(record->name, NAME_BYTES);

	thread->process->is_fork = false;
	tasks_set_loop(tasks, thread, 0);
	begin_program(tasks, thread->process, intern(name),
		      command_line(record->command, command_size));
}

void tasks_reread(struct tasks *tasks, bool execs_too)
{
	GHashTableIter each;
	void *any;

	g_hash_table_iter_init(&each, tasks->living);
	while (g_hash_table_iter_next(&each, NULL, &any)) {
		struct process *process = any;

		if (!proc_is_alive(process->pid))
			continue;
		if (!execs_too) {
			space_reread(process->space);
			want_probe(tasks, process);
			continue;
		}
		process->in_exec = false;
		process->is_fork &= runs_same_file(process->pid, process->parent_pid);
		begin_program(tasks, process, proc_name(process->pid) ?: process->name,
			      proc_command(process->pid));
	}
}

void tasks_move(struct tasks *tasks, const struct record_header *record)
{
	struct process *process = tasks_thread(tasks, record)->process;

	find_service(tasks, process);
	tasks->sink->process(tasks->sink->context, process, NULL);
}

void tasks_set_loop(struct tasks *tasks, struct thread *thread, u64 key)
{
	tasks->loops += !!key - !!thread->loop_key;
	thread->loop_key = key;
}

void tasks_exit(struct tasks *tasks, struct thread *thread, u64 time)
{
	if (thread->exited_at)
		return;
	thread->exited_at = time;
	tasks_set_loop(tasks, thread, 0);
	g_queue_push_tail(&tasks->dead_threads, thread);
	if (--thread->process->live_threads)
		return;
	thread->process->exited_at = time;
	g_hash_table_remove(tasks->living, thread->process);
	if (thread->process->runtime)
		g_hash_table_remove(tasks->plain_programs, thread->process->name);
	else if (time > thread->process->born_at + PLAIN_AFTER_NS)
		g_hash_table_add(tasks->plain_programs, (void *)thread->process->name);
	g_queue_push_tail(&tasks->dead_processes, thread->process);
}

void tasks_map(struct tasks *tasks, pid_t pid, const struct mapping *mapping)
{
	struct process *process = live_process(tasks, pid);

	if (!process)
		return;
	if (mapping) {
		space_map(process->space, mapping);
	} else {
		space_clear(process->space);
		process->in_exec = true;
	}
	want_probe(tasks, process);
}

static void probe(struct tasks *tasks, struct process *process)
{
	const char *before = process->runtime;

	if (process->exited_at || process->in_exec)
		return;
	program_probe(process->program);
	process->runtime = program_runtime(process->program);
	if (process->runtime != before)
		tasks->sink->process(tasks->sink->context, process, NULL);
}

void tasks_probe(struct tasks *tasks, bool all)
{
	GHashTableIter each;
	void *any;

	for_each_pointer(struct process, process, tasks->unprobed) {
		process->needs_probe = false;
		probe(tasks, process);
	}
	g_ptr_array_set_size(tasks->unprobed, 0);
	g_hash_table_iter_init(&each, tasks->living);
	while (all && g_hash_table_iter_next(&each, NULL, &any))
		if (((struct process *)any)->runtime)
			probe(tasks, any);
}

/* A server's worker gives itself a title soon after its fork. */
static void retitle(struct tasks *tasks, struct process *process)
{
	process->needs_title = false;
	find_service(tasks, process);
	process->command = proc_command(process->pid) ?: process->command;
	process->name = proc_name(process->pid) ?: process->name;
	tasks->sink->process(tasks->sink->context, process, NULL);
}

static bool remove_if_latest(GHashTable *table, pid_t id, const void *task)
{
	return g_hash_table_lookup(table, GINT_TO_POINTER(id)) == task &&
	       g_hash_table_remove(table, GINT_TO_POINTER(id));
}

static void free_dead(struct tasks *tasks, u64 before)
{
	struct process *process;
	struct thread *thread;

	while ((thread = g_queue_peek_head(&tasks->dead_threads)) && thread->exited_at < before) {
		tasks->sink->forget(tasks->sink->context, thread);
		remove_if_latest(tasks->tids, thread->tid, thread);
		g_hash_table_remove(tasks->threads, GUINT_TO_POINTER(thread->id));
		g_free(g_queue_pop_head(&tasks->dead_threads));
	}
	/* Records can be a little out of order, and no thread may outlast its process. */
	before -= AFTERLIFE_NS / 2;
	while ((process = g_queue_peek_head(&tasks->dead_processes)) &&
	       process->exited_at < before) {
		if (remove_if_latest(tasks->processes, process->pid, process))
			hooks_forget_walk(tasks->hooks, process->pid);
		goroutines_free(process->goroutines);
		program_free(process->program);
		space_free(process->space);
		g_free(g_queue_pop_head(&tasks->dead_processes));
	}
}

/* Readings have stopped showing it, and /proc has at most its zombie. */
static bool exit_was_lost(const struct thread *thread, u64 time)
{
	return !thread->exited_at && thread->read_at + AFTERLIFE_NS < time &&
	       (proc_runs(thread->process->pid, thread->tid) < 0 || !proc_is_alive(thread->tid));
}

void tasks_tidy(struct tasks *tasks, u64 time)
{
	GHashTableIter each;
	void *any;

	g_hash_table_iter_init(&each, tasks->threads);
	while (g_hash_table_iter_next(&each, NULL, &any)) {
		struct thread *thread = any;

		if (exit_was_lost(thread, time))
			tasks_exit(tasks, thread, time);
		else if (thread->process->needs_title && !thread->exited_at)
			retitle(tasks, thread->process);
	}
	tasks_probe(tasks, false);
	free_dead(tasks, time - AFTERLIFE_NS);
}
