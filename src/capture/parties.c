#include "capture/parties.h"

#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/awaited.h"
#include "common/clock.h"
#include "common/proc.h"
#include "common/syscalls.h"

void parties_init(struct parties *parties, const struct tasks *tasks)
{
	parties->tasks = tasks;
	parties->strangers = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	parties->other_ends = g_hash_table_new(NULL, NULL);
}

void parties_refresh(struct parties *parties)
{
	g_hash_table_remove_all(parties->strangers);
	g_hash_table_remove_all(parties->other_ends);
	parties->search_ns = 0;
}

struct party party_of(struct parties *parties, pid_t pid)
{
	struct process *process = tasks_process(parties->tasks, pid);
	struct party *stranger;

	if (!pid)
		return (struct party){ 0 };
	if (process)
		return (struct party){
			.pid = pid,
			.name = process->name,
			.command = process->command,
			.process = process,
			.thread = tasks_thread_of_tid(parties->tasks, pid),
		};
	stranger = g_hash_table_lookup(parties->strangers, GINT_TO_POINTER(pid));
	if (!stranger) {
		stranger = g_new0(struct party, 1);
		stranger->pid = pid;
		stranger->name = proc_name(pid);
		stranger->command = proc_command(pid) ?: stranger->name;
		g_hash_table_insert(parties->strangers, GINT_TO_POINTER(pid), stranger);
	}
	return *stranger;
}

static struct party party_of_task(struct parties *parties, const struct task_record *task)
{
	struct party party = party_of(parties, (pid_t)task->pid);
	g_autofree char *name = g_strndup(task->name, NAME_BYTES);

	if (!*name)
		return party;
	party.thread_name = intern(name);
	party.name = party.name ?: party.thread_name;
	party.command = party.command ?: party.name;
	party.thread = tasks_thread_of_tid(parties->tasks, (pid_t)task->tid);
	return party;
}

/* A packet to this machine is delivered by a soft interrupt, inside the sender's own call. */
static bool woken_by_local_sender(const struct wait *wait)
{
	const struct file_record *file = wait->file;
	const struct in6_addr *address;

	if (!file || !(file->flags & FILE_READY) ||
	    syscall_numbered(wait->record->waker_syscall)->kind != CALL_WRITE)
		return false;
	address = (const void *)file->peer_address;
	if (file->family == AF_INET)
		return file->peer_address[0] == IN_LOOPBACKNET;
	return file->family == AF_INET6 &&
	       (IN6_IS_ADDR_LOOPBACK(address) ||
		(IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == IN_LOOPBACKNET));
}

static pid_t youngest_child(const struct tasks *tasks, pid_t parent)
{
	const struct process *youngest = NULL;
	GHashTableIter each;
	void *any;

	g_hash_table_iter_init(&each, tasks->processes);
	while (g_hash_table_iter_next(&each, NULL, &any)) {
		const struct process *process = any;

		if (process->parent_pid == parent && !process->exited_at &&
		    (!youngest || process->born_at > youngest->born_at))
			youngest = process;
	}
	return youngest ? youngest->pid : 0;
}

/* A poll, of a self-pipe say, that a SIGCHLD ended. */
static bool is_child_exit(const struct wait *wait)
{
	const struct process *waker = wait->waker.process;

	return waker && waker->parent_pid == wait->thread->process->pid &&
	       wait->record->waker_syscall == SYS_exit_group && wait->file;
}

static struct party find_child(struct parties *parties, const struct wait *wait)
{
	const struct wait_record *record = wait->record;
	enum call_kind kind = syscall_numbered(record->syscall)->kind;
	pid_t own = wait->thread->process->pid, pid = (pid_t)record->polled_child;
	bool waits = kind == CALL_WAIT_CHILD || kind == CALL_SPAWN;
	bool woken = wait->waker.name && wait->waker.pid && wait->waker.pid != own;
	struct party child;

	if (wait->file && wait->file->type == FILE_PIDFD)
		pid = (pid_t)wait->file->peer_pid;
	else if (kind == CALL_SPAWN)
		pid = 0;
	if (woken && (wait->waker.pid == pid || ((waits || is_child_exit(wait)) && !pid)))
		return wait->waker;
	if (waits && !pid && record->header.kind == RECORD_OPEN_WAIT)
		pid = youngest_child(parties->tasks, own);
	child = party_of(parties, pid);
	/* A call that reaped its child at once leaves the same mark as one that polled. */
	if (!child.name ||
	    (!waits && child.process && child.process->exited_at - 1 < record->start))
		return (struct party){ 0 };
	return child;
}

static bool is_writing(const struct wait *wait)
{
	return wait->file->flags & FILE_WRITING ||
	       syscall_numbered(wait->record->syscall)->kind == CALL_WRITE;
}

static bool holds_other_end(const struct wait *wait, pid_t pid)
{
	const struct file_record *file = wait->file;

	return pid && pid != wait->thread->process->pid && pid != getpid() &&
	       proc_holds(pid, file->inode, file->type == FILE_PIPE, !is_writing(wait));
}

/* Children inherit both ends of a pipe between threads, and a fork those of a self-pipe too. */
static bool was_given_other_end(const struct wait *wait, const struct process *child)
{
	const struct file_record *file = wait->file;

	if (!holds_other_end(wait, child->pid))
		return false;
	if (!child->is_fork && wait->thread->process->live_threads == 1)
		return true;
	return file->type == FILE_PIPE &&
	       !proc_holds(child->pid, file->inode, true, is_writing(wait));
}

/* A process that holds both ends may have forgotten to close the one that it gave away. */
static pid_t search_children(const struct tasks *tasks, const struct wait *wait)
{
	GHashTableIter each;
	void *any;

	g_hash_table_iter_init(&each, tasks->processes);
	while (g_hash_table_iter_next(&each, NULL, &any)) {
		const struct process *process = any;

		if (process->parent_pid == wait->thread->process->pid && !process->exited_at &&
		    was_given_other_end(wait, process))
			return process->pid;
	}
	return 0;
}

/* Newer processes first, as it is most often a child. That child's own children inherit the end. */
static pid_t search_other_end(const struct wait *wait)
{
	g_autoptr(GArray) all = proc_list();

	for (guint i = all->len; i--;) {
		pid_t pid = g_array_index(all, pid_t, i), parent;

		if (!holds_other_end(wait, pid))
			continue;
		while (holds_other_end(wait, parent = (pid_t)proc_status(pid, "PPid")) &&
		       parent != wait->thread->process->parent_pid)
			pid = parent;
		return pid;
	}
	return 0;
}

static struct party find_other_end(struct parties *parties, const struct wait *wait)
{
	void *key = GSIZE_TO_POINTER(wait->file->inode), *pid = NULL;

	if (wait->waker.name)
		return wait->waker;
	if (parties->search_ns < SEARCH_BUDGET_NS &&
	    !g_hash_table_lookup_extended(parties->other_ends, key, NULL, &pid)) {
		u64 start = clock_now();

		pid = GINT_TO_POINTER(wait->file->flags & FILE_BOTH_ENDS
					      ? search_children(parties->tasks, wait)
					      : search_other_end(wait));
		g_hash_table_insert(parties->other_ends, key, pid);
		parties->search_ns += clock_now() - start;
	}
	return party_of(parties, GPOINTER_TO_INT(g_hash_table_lookup(parties->other_ends, key)));
}

void parties_find(struct parties *parties, struct wait *wait)
{
	const struct wait_record *record = wait->record;
	const struct file_record *file = wait->file = awaited_file(record);

	wait->holder = party_of_task(parties, &record->holder);
	if (record->flags & WAIT_PREEMPTED)
		return;
	if (record->flags & WAIT_WOKEN || woken_by_local_sender(wait))
		wait->waker = party_of_task(parties, &record->waker);
	wait->child = find_child(parties, wait);
	if (!file || record->flags & WAIT_LOOP)
		return;
	if (file->type == FILE_PIPE || file->flags & FILE_PAIR)
		wait->peer = find_other_end(parties, wait);
	else if (file->type == FILE_SOCKET)
		wait->peer =
			file->peer_pid ? party_of(parties, (pid_t)file->peer_pid) : wait->waker;
}
