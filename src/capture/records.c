#include "capture/records.h"

#include <string.h>
#include <sys/syscall.h>

#include "capture/machine.h"
#include "capture/mappings.h"

void records_init(struct records *records, const struct capture_sink *sink, struct hooks *hooks,
		  struct symbols *symbols)
{
	tasks_init(&records->tasks, sink, hooks, symbols);
	parties_init(&records->parties, &records->tasks);
	stacks_init(&records->stacks, hooks);
	machine_online_cpus(records->online_cpus, AFFINITY_WORDS);
	records->held = g_array_new(FALSE, FALSE, sizeof(struct wait));
}

static void give_wait(struct records *records, struct wait *wait)
{
	const struct capture_sink *sink = records->tasks.sink;

	parties_find(&records->parties, wait);
	sink->wait(sink->context, wait);
}

void records_release(struct records *records, pid_t pid)
{
	guint kept = 0;

	for_each_item(struct wait, wait, records->held) {
		if (pid && wait->record->waker.pid != (u32)pid) {
			g_array_index(records->held, struct wait, kept++) = *wait;
			continue;
		}
		give_wait(records, wait);
		g_free((void *)wait->record);
	}
	g_array_set_size(records->held, kept);
}

static bool awaits_exec_record(const struct records *records, const struct wait_record *record)
{
	const struct process *waker = tasks_process(&records->tasks, (pid_t)record->waker.pid);

	return record->flags & WAIT_WOKEN && waker && (waker->is_fork || waker->in_exec) &&
	       (record->waker_syscall == SYS_execve || record->waker_syscall == SYS_execveat);
}

/* Go's threads take turns to poll, and its scheduler moves work off one that blocks. */
static bool can_have_loop(const struct thread *thread)
{
	return !runtime_is_go(thread->process->runtime);
}

static void on_wait(struct records *records, struct thread *thread, struct wait_record *record)
{
	const struct capture_sink *sink = records->tasks.sink;
	struct wait wait = { .thread = thread, .record = record };

	if (thread->process->needs_probe)
		tasks_probe(&records->tasks, false);
	if (!stacks_make(&records->stacks, &wait))
		return;
	if (record->flags & WAIT_LOOP && !thread->loop_key && can_have_loop(thread))
		records->sighted_at = record->header.time;
	if (record->header.kind == RECORD_SAMPLE) {
		sink->sample(sink->context, &wait);
	} else if (awaits_exec_record(records, record)) {
		wait.record = g_memdup2(record, record->header.size);
		g_array_append_val(records->held, wait);
	} else {
		give_wait(records, &wait);
	}
}

static void on_brief_wait(struct records *records, struct thread *thread,
			  const struct record_header *brief)
{
	struct wait_record whole = { 0 };

	memcpy(&whole, brief, MIN(brief->size, sizeof(whole)));
	whole.header.size = sizeof(whole);
	on_wait(records, thread, &whole);
}

static void on_thread(struct records *records, struct thread_record *record)
{
	const struct capture_sink *sink = records->tasks.sink;
	struct thread *thread;

	for (int i = 0; i < AFFINITY_WORDS; i++)
		record->affinity[i] &= records->online_cpus[i];
	if (record->header.kind == RECORD_FORK)
		tasks_fork(&records->tasks, record);
	else
		records_release(records,
				record->header.kind == RECORD_EXIT ? (pid_t)record->header.pid : 0);
	thread = tasks_thread(&records->tasks, &record->header);
	thread->read_at = record->header.time;
	sink->totals(sink->context, thread, record);
	if (record->header.kind == RECORD_EXIT)
		tasks_exit(&records->tasks, thread, record->header.time);
}

/* Looking for a runtime keeps offcpu awake, which a shell started for each request is not worth. */
static void note_exec(struct records *records, const struct record_header *record)
{
	const struct process *process = tasks_thread(&records->tasks, record)->process;

	if (!g_hash_table_contains(records->tasks.plain_programs, process->name))
		records->exec_at = record->time;
}

static void on_mapping(struct records *records, struct mapping_record *record)
{
	record->mapping.path = record->path;
	tasks_map(&records->tasks, (pid_t)record->header.pid, &record->mapping);
}

static void on_thread_event(struct records *records, struct record_header *record)
{
	struct thread *thread = tasks_thread(&records->tasks, record);
	const struct capture_sink *sink = records->tasks.sink;
	const struct blob_record *blob = (void *)record;

	if (record->kind == RECORD_BLOB)
		program_learn(thread->process->program, blob->serial, &blob->blob);
	else if (record->kind == RECORD_LOOP && can_have_loop(thread))
		tasks_set_loop(&records->tasks, thread, ((struct loop_record *)record)->key);
	else if (record->kind == RECORD_STALL && thread->loop_key)
		sink->stall(sink->context, thread, &((struct stall_record *)record)->turn);
	else if (record->kind == RECORD_WAIT && ((struct wait_record *)record)->flags & WAIT_BRIEF)
		on_brief_wait(records, thread, record);
	else if (record->kind != RECORD_LOOP && record->kind != RECORD_STALL)
		on_wait(records, thread, (void *)record);
}

static void handle(struct records *records, struct record_header *record)
{
	if (record->kind == RECORD_FORK || record->kind == RECORD_EXIT ||
	    record->kind == RECORD_MAPPING)
		records->changed_at = record->time;
	switch (record->kind) {
	case RECORD_PAGE:
	case RECORD_WALK:
		stacks_keep(&records->stacks, record);
		return;
	case RECORD_FORK:
	case RECORD_EXIT:
	case RECORD_READING:
		on_thread(records, (void *)record);
		break;
	case RECORD_EXEC:
		tasks_exec(&records->tasks, (void *)record);
		records_release(records, (pid_t)record->pid);
		note_exec(records, record);
		break;
	case RECORD_MOVE:
		tasks_move(&records->tasks, record);
		break;
	case RECORD_MAPPING:
		on_mapping(records, (void *)record);
		break;
	case RECORD_UNMAP_ALL:
		tasks_map(&records->tasks, (pid_t)record->pid, NULL);
		break;
	default:
		on_thread_event(records, record);
	}
	g_free(record);
}

void records_handle(struct records *records, GPtrArray *batch)
{
	for_each_pointer(struct record_header, record, batch)
		handle(records, record);
	g_ptr_array_unref(batch);
	tasks_probe(&records->tasks, false);
}
