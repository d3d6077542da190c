#include "collect/entries.h"

#define LEAST_SLICES 30
#define LEAST_THREADS 2000

void entries_init(struct entries *entries, struct profile *profile)
{
	*entries = (struct entries){ profile, g_hash_table_new(NULL, NULL) };
}

bool entries_are_shared(const struct entries *entries)
{
	return entries->profile->slices->len >= LEAST_SLICES &&
	       entries->profile->threads->len >= LEAST_THREADS;
}

/* Processes are of one kind by parent and name; threads by process, and by being its main one. */
static GPtrArray *vacancies(struct entries *entries, const void *owner, uintptr_t kind)
{
	void *key = GSIZE_TO_POINTER(hash_mix(hash_mix(0, (uintptr_t)owner), kind));
	GPtrArray *vacant = g_hash_table_lookup(entries->vacant, key);

	if (!vacant)
		g_hash_table_insert(entries->vacant, key, vacant = g_ptr_array_new());
	return vacant;
}

static void *take(struct entries *entries, const void *owner, uintptr_t kind)
{
	GPtrArray *vacant = entries_are_shared(entries) ? vacancies(entries, owner, kind) : NULL;

	if (!vacant || !vacant->len)
		return NULL;
	profile_add_notice(entries->profile,
			   "Short-lived threads and processes share entries, each "
			   "under the id of the latest; their times are exact.");
	return g_ptr_array_steal_index(vacant, vacant->len - 1);
}

struct process_info *entries_take_process(struct entries *entries, pid_t pid,
					  const struct process_info *parent, const char *name)
{
	struct process_info *process =
		take(entries, parent, (uintptr_t)name) ?: profile_add_process(entries->profile);

	process->pid = pid;
	process->parent = parent;
	process->changed = entries->profile->slices->len;
	return process;
}

struct thread_info *entries_take_thread(struct entries *entries, pid_t tid,
					const struct process_info *process)
{
	struct thread_info *thread = take(entries, process, tid == process->pid);

	if (thread)
		thread->lives++;
	else
		thread = profile_add_thread(entries->profile);
	thread->tid = tid;
	thread->process = process;
	thread->changed = entries->profile->slices->len;
	return thread;
}

void entries_leave_process(struct entries *entries, struct process_info *process)
{
	if (entries_are_shared(entries))
		g_ptr_array_add(vacancies(entries, process->parent, (uintptr_t)process->name),
				process);
}

void entries_leave_thread(struct entries *entries, struct thread_info *thread)
{
	if (entries_are_shared(entries))
		g_ptr_array_add(
			vacancies(entries, thread->process, thread->tid == thread->process->pid),
			thread);
}
