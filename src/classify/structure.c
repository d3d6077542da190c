/* The rules that go by system call, file type and waker. The first row that fits decides. */
#include <linux/futex.h>
#include <string.h>
#include <sys/select.h>
#include <sys/syscall.h>

#include "classify/resources.h"
#include "common/text.h"
#include "profile/terms.h"

#define TYPE(type) (1U << FILE_##type)
#define CONTENDED_MUTEX 2

/* Every condition that is set must hold. */
struct condition {
	u32 calls, types; /* any of these */
	u32 wait_flag, file_flag, kernel_sign;
	bool (*test)(const struct facts *facts);
};

static bool is_writing(const struct facts *facts)
{
	return facts->writing;
}

static bool is_reading(const struct facts *facts)
{
	return !facts->writing;
}

static bool has_no_files(const struct facts *facts)
{
	return !facts->file;
}

static bool is_interruptible(const struct facts *facts)
{
	return !(facts->record->flags & WAIT_UNINTERRUPTIBLE);
}

static bool is_runtime_lock(const struct facts *facts)
{
	return facts->wait->hint.lock;
}

static bool is_nameless_fault(const struct facts *facts)
{
	return facts->record->syscall < 0 && !(facts->kernel_signs & SIGN_NAMED);
}

static bool is_connecting(const struct facts *facts)
{
	return facts->call == CALL_CONNECT || facts->file->flags & FILE_CONNECTING;
}

static bool awaits_request(const struct facts *facts)
{
	return !facts->writing && !facts->mid_request;
}

/* An accept that can time out or be woken. A loop on epoll may set a client aside for a while. */
static bool polls_only_listeners(const struct facts *facts)
{
	const struct wait_record *record = facts->record;
	enum operand operand = syscall_numbered(record->syscall)->operand;
	const __u64 *argument = record->registers.value;
	bool is_whole = operand == OPERAND_POLL ? argument[REG_ARG1] <= MAX_FILES
						: operand == OPERAND_SELECT &&
							  (u32)argument[REG_ARG0] <= FD_SETSIZE;

	if (!is_whole || (record->flags & (WAIT_LISTENS | WAIT_MORE_FILES)) != WAIT_LISTENS)
		return false;
	for (u32 i = 0; i < record->file_count; i++)
		if (!(record->files[i].flags & (FILE_LISTENER | FILE_BOTH_ENDS)) &&
		    record->files[i].type != FILE_EVENTFD)
			return false;
	return true;
}

static bool has_child(const struct facts *facts)
{
	return facts->wait->child.name || facts->record->syscall == SYS_vfork;
}

static bool polls_child(const struct facts *facts)
{
	return facts->wait->child.name && !facts->file;
}

static bool is_launcher(const struct facts *facts)
{
	static const char *const launchers[] = {
		"ash",	       "bash",	    "busybox", "catatonit", "dash", "doas",
		"docker-init", "dumb-init", "fish",    "flock",	    "ksh",  "nsenter",
		"runuser",     "sh",	    "su",      "sudo",	    "time", "timeout",
		"tini",	       "unshare",   "zsh",     NULL,
	};
	const struct process *process = facts->wait->thread->process;
	/* A script has its own name, and its interpreter for a first word. */
	g_autofree char *program = g_strndup(process->command, strcspn(process->command, " "));

	return g_strv_contains(launchers, process->name) ||
	       g_strv_contains(launchers, text_basename(program));
}

static bool is_master(const struct facts *facts)
{
	const struct process *child = facts->wait->child.process;

	return !facts->record->polled_child && child && child->is_fork;
}

/* Work comes down a pipe from the parent process, or from another thread of its own. */
static bool reads_work(const struct facts *facts)
{
	const struct process *process = facts->wait->thread->process;
	const struct party *peer = &facts->wait->peer;

	if (facts->writing)
		return false;
	if (!peer->name)
		return facts->file->flags & FILE_BOTH_ENDS && process->live_threads > 1;
	return peer->process && (peer->process == process || peer->pid == process->parent_pid);
}

/* Nobody has written, and the child's exit will not end the wait either. */
static bool reads_unclosed_pipe(const struct facts *facts)
{
	return facts->file->flags & FILE_BOTH_ENDS && facts->wait->peer.name &&
	       !facts->wait->waker.name;
}

static bool is_mutex(const struct facts *facts)
{
	const __u64 *argument = facts->record->registers.value;
	u32 operation = argument[REG_ARG1] & FUTEX_CMD_MASK;

	return operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2 ||
	       (operation == FUTEX_WAIT && (u32)argument[REG_ARG2] == CONTENDED_MUTEX);
}

/* The kernel clears a thread's id at its exit, and wakes that word as a shared one. */
static bool is_join(const struct facts *facts)
{
	const __u64 *argument = facts->record->registers.value;

	return !(argument[REG_ARG1] & FUTEX_PRIVATE_FLAG) &&
	       (s32)argument[REG_ARG2] > CONTENDED_MUTEX;
}

#define CHILD CLASS_CHILD, "waiting for", NULL, name_child
#define READS_PIPE CLASS_PIPE, ACTION_READS_PIPE, NULL, name_other_end
#define WRITES_PIPE CLASS_PIPE, ACTION_WRITES_PIPE, NULL, name_other_end
#define CONNECTS CLASS_NETWORK, "connecting to", NULL, name_peer
#define SLEEPS CLASS_SLEEP, "sleeping on", "a timer"
#define AWAITS_EVENTS IDLE_ALWAYS, "the event loop is waiting for events"
#define AWAITS_SIGNAL \
	CLASS_OTHER, "waiting for", "a signal", NULL, IDLE_ALWAYS, "waiting for a signal"

// clang-format off
static const struct {
	struct condition when;
	struct conclusion then;
} rules[] = {
	{ { .wait_flag = WAIT_STOPPED },
	  { CLASS_STOPPED, "stopped by", "a signal, a debugger or the freezer" } },
	{ { .kernel_sign = SIGN_SPINLOCK },
	  { CLASS_LOCK, "waiting for", "a lock inside the kernel" } },
	{ { .wait_flag = WAIT_KERNEL_THREAD, .test = is_interruptible },
	  { CLASS_OTHER, "waiting for", "work", NULL, IDLE_ALWAYS, "a kernel thread waiting for work" } },
	{ { .test = is_runtime_lock },
	  { CLASS_LOCK, "waiting for", NULL, name_runtime_lock } },
	{ { .kernel_sign = SIGN_RECLAIM },
	  { CLASS_MEMORY, "waiting for", GROUP_OF_FREE_MEMORY } },
	{ { .kernel_sign = SIGN_FILE_FAULT },
	  { CLASS_FILE, "paging in", "a mapped file" } },
	{ { .kernel_sign = SIGN_FAULT },
	  { CLASS_MEMORY, "waiting in", "a page fault" } },
	{ { .test = is_nameless_fault },
	  { CLASS_MEMORY, "waiting in", "a page fault" } },
	{ { .wait_flag = WAIT_LOOP, .test = polls_only_listeners },
	  { CLASS_NETWORK, ACTION_POLLS_LISTENERS, "events", NULL, AWAITS_EVENTS } },
	{ { .wait_flag = WAIT_LOOP },
	  { CLASS_NETWORK, "waiting for", "events", NULL, AWAITS_EVENTS } },

	{ { CALL(WAIT_CHILD) | CALL(SPAWN), .test = is_launcher },
	  { CHILD, IDLE_LAUNCHER, "a launcher waiting for its child" } },
	{ { CALL(WAIT_CHILD), .test = is_master },
	  { CHILD, IDLE_LAUNCHER, "a master waiting for its workers" } },
	{ { CALL(WAIT_CHILD) }, { CHILD } },
	{ { CALL(SPAWN), .test = has_child }, { CHILD } },
	{ { CALL(SLEEP) | CALL(POLL), .test = polls_child }, { CHILD } },
	{ { .types = TYPE(PIDFD) }, { CHILD } },

	{ { CALL(FILE_LOCK) },
	  { CLASS_LOCK, "waiting for the lock on", NULL, name_file } },
	{ { CALL(ACCEPT) },
	  { CLASS_NETWORK, "accepting on", NULL, name_listener,
	    IDLE_ALWAYS, "waiting for a connection" } },
	{ { .file_flag = FILE_LISTENER, .test = is_reading },
	  { CLASS_NETWORK, "listening on", NULL, name_listener,
	    IDLE_ALWAYS, "waiting for a request" } },
	{ { .file_flag = FILE_ACCEPTED, .test = awaits_request },
	  { CLASS_NETWORK, "waiting for the next request from", NULL, name_client,
	    IDLE_ALWAYS, "waiting for a client's next request" } },
	{ { .file_flag = FILE_ACCEPTED, .test = is_writing },
	  { CLASS_NETWORK, "sending to", NULL, name_client } },
	{ { .file_flag = FILE_ACCEPTED },
	  { CLASS_NETWORK, "reading the rest of a request from", NULL, name_client } },
	{ { CALL(CONNECT), TYPE(SOCKET) }, { CONNECTS } },

	{ { .file_flag = FILE_PAIR, .test = is_writing }, { WRITES_PIPE } },
	{ { .file_flag = FILE_PAIR, .test = reads_work }, { READS_PIPE, AWAITS_WORK } },
	{ { .file_flag = FILE_PAIR }, { READS_PIPE } },
	{ { .types = TYPE(PIPE), .test = is_writing }, { WRITES_PIPE } },
	{ { .types = TYPE(PIPE), .test = reads_work }, { READS_PIPE, AWAITS_WORK } },
	{ { CALL(READ), TYPE(PIPE), .test = reads_unclosed_pipe },
	  { CLASS_PIPE, ACTION_READS_UNCLOSED_PIPE, NULL, name_other_end } },
	{ { .types = TYPE(PIPE) }, { READS_PIPE } },
	{ { .kernel_sign = SIGN_FIFO_OPEN },
	  { CLASS_PIPE, "waiting for the other end of", NULL, name_file } },

	{ { .types = TYPE(SOCKET), .test = is_connecting }, { CONNECTS } },
	{ { .types = TYPE(SOCKET), .test = is_writing },
	  { CLASS_NETWORK, "sending to", NULL, name_peer } },
	{ { .types = TYPE(SOCKET) },
	  { CLASS_NETWORK, "waiting for a reply from", NULL, name_peer } },

	{ { .types = TYPE(TERMINAL), .test = is_reading },
	  { CLASS_FILE, "reading", NULL, name_file, IDLE_ALWAYS, "waiting for someone to type" } },
	{ { .types = TYPE(INOTIFY) },
	  { CLASS_FILE, "waiting for", "changes to files", NULL, IDLE_ALWAYS, "watching files" } },
	{ { .types = TYPE(SIGNALFD) }, { AWAITS_SIGNAL } },
	{ { .types = TYPE(EVENTFD) }, { CLASS_LOCK, "waiting on", "an eventfd", NULL, AWAITS_WORK } },
	{ { .types = TYPE(TIMERFD) }, { SLEEPS } },
	{ { CALL(READ) | CALL(POLL), TYPE(REGULAR) | TYPE(DEVICE) },
	  { CLASS_FILE, "reading", NULL, name_file } },
	{ { CALL(WRITE), TYPE(REGULAR) | TYPE(DEVICE) | TYPE(TERMINAL) },
	  { CLASS_FILE, "writing", NULL, name_file } },
	{ { CALL(FILE) }, { CLASS_FILE, "waiting for the disk, for", NULL, name_file } },

	{ { CALL(SLEEP) }, { SLEEPS } },
	{ { CALL(POLL), .test = has_no_files }, { SLEEPS } },
	{ { CALL(SIGNAL) }, { AWAITS_SIGNAL } },
	{ { CALL(FUTEX), .test = is_mutex }, { CLASS_LOCK, "waiting for", NULL, name_mutex } },
	{ { CALL(FUTEX), .test = is_join },
	  { CLASS_LOCK, "waiting for", "another thread to end", NULL, AWAITS_THREADS } },
	{ { CALL(FUTEX) },
	  { CLASS_LOCK, "waiting on", "a condition or semaphore", NULL, AWAITS_WORK } },
	{ { CALL(SEMAPHORE) }, { CLASS_LOCK, "waiting on", "a System V semaphore" } },
	{ { CALL(QUEUE) }, { CLASS_OTHER, "waiting on", "a message queue" } },
	{ { CALL(MEMORY) }, { CLASS_MEMORY, "waiting in", NULL, name_call } },
	{ { .wait_flag = WAIT_IO }, { CLASS_FILE, "waiting for the disk, in", NULL, name_call } },
	{ { 0 }, { CLASS_OTHER, "waiting in", NULL, name_call } },
};
// clang-format on

static bool holds(const struct condition *when, const struct facts *facts)
{
	const struct file_record *file = facts->file;

	return (!when->calls || when->calls & 1U << facts->call) &&
	       (!when->types || (file && when->types & 1U << file->type)) &&
	       (!when->file_flag || (file && when->file_flag & file->flags)) &&
	       (!when->wait_flag || when->wait_flag & facts->record->flags) &&
	       (!when->kernel_sign || when->kernel_sign & facts->kernel_signs) &&
	       (!when->test || when->test(facts));
}

const struct conclusion *conclude_from_structure(const struct facts *facts)
{
	size_t row = 0;

	while (!holds(&rules[row].when, facts))
		row++;
	return &rules[row].then;
}
