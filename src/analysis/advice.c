/* What to do about a finding. The first row that fits gives the advice. */
#include <string.h>

#include "analysis/steps.h"
#include "profile/terms.h"

#define CLASS(name) (1U << CLASS_##name)
#define SPAWNING (CLASS(CHILD) | CLASS(PIPE))
#define ANY_BLOCKING (SPAWNING | CLASS(NETWORK) | CLASS(FILE) | CLASS(LOCK) | CLASS(SLEEP))
#define FEW_WAITS 5
#define CLOSE_WRITE_END                                                                           \
	"No end of file comes while the reader holds the write end; close that end once a child " \
	"has it."

/* Every condition that is set must hold. Strings need only be part of what they are tried on. */
struct situation {
	u32 classes;
	bool in_loop, asynchronous, repeated, ongoing, for_children, deadlocked, behind_own_kind;
	const char *program, *runtime, *call, *action, *resource, *function;
};

// clang-format off
static const struct {
	struct situation when;
	const char *advice;
} rows[] = {
	{ { CLASS(LOCK), .deadlocked = true },
	  "Look for locks taken in different orders, or for a wake-up that was never sent." },
	{ { CLASS(PIPE), .action = ACTION_READS_UNCLOSED_PIPE }, CLOSE_WRITE_END },
	{ { CLASS(PIPE), .ongoing = true, .action = ACTION_READS_PIPE, .resource = GROUP_OF_OWN_PIPES },
	  CLOSE_WRITE_END },

	{ { CLASS(NETWORK), .asynchronous = true },
	  "The time is the peer's: speed it up, cache its answers, or call it less often." },
	{ { CLASS(LOCK), .asynchronous = true, .resource = GROUP_OF_SQL_POOLS },
	  "Every connection is in use; raise SetMaxOpenConns, or shorten the queries." },
	{ { CLASS(LOCK), .asynchronous = true, .resource = GROUP_OF_MUTEXES },
	  "Shorten what is done under the lock, above all any I/O, or split the lock." },
	{ { CLASS(LOCK), .asynchronous = true },
	  "Other goroutines set the pace: see what those wait for, or run more of them." },

	{ { CLASS(LOCK), .resource = GROUP_OF_SQLITE_LOCKS },
	  "Another connection holds the database; keep transactions short, and use WAL mode." },
	{ { SPAWNING, true, .runtime = "lua" },
	  "io.popen and os.execute stop the whole worker; use ngx.pipe or a cosocket." },
	{ { CLASS(NETWORK), true, .runtime = "lua" },
	  "A blocking socket stops the whole worker; use a cosocket (ngx.socket.tcp)." },
	{ { CLASS(SLEEP), true, .runtime = "lua" },
	  "This sleep stops the whole worker; use ngx.sleep." },
	{ { CLASS(LOCK), .resource = GIL_NAME },
	  "Threads take turns at the interpreter; use processes, or move the computing out of "
	  "Python." },
	{ { CLASS(SLEEP), true, .runtime = "python", .function = "_run_once" },
	  "time.sleep stops the whole asyncio loop; await asyncio.sleep." },
	{ { SPAWNING, true, .runtime = "python", .function = "_run_once" },
	  "subprocess stops the whole asyncio loop; use asyncio.create_subprocess_exec." },
	{ { ANY_BLOCKING, true, .runtime = "python", .function = "_run_once" },
	  "This call stops the whole asyncio loop; await an asynchronous form, or asyncio.to_thread." },
	{ { CLASS(LOCK), .resource = GROUP_OF_QUEUES },
	  "If this queue is a pool, it is too small for the load, or its items are held too long." },
	{ { CLASS(FILE), .function = "flushAppendOnlyFile" },
	  "Redis syncs its log before it answers; set appendfsync everysec, or use a faster disk." },
	{ { CLASS(FILE) | CLASS(LOCK), .function = "XLogFlush" },
	  "Commits wait for the WAL to reach the disk; batch transactions, use a faster disk, or "
	  "turn synchronous_commit off where losing the last moments is acceptable." },
	{ { CLASS(LOCK), .resource = GROUP_OF_ROW_LOCKS },
	  "Transactions queue for the same rows; keep them short, and update hot rows last." },
	{ { CLASS(FILE), true, .call = "sync" },
	  "Nothing else is served while the disk syncs; sync from a thread, or less often." },
	{ { CLASS(FILE), .call = "sync" },
	  "Each sync waits for the disk; sync once for a batch, or use a faster disk." },
	{ { CLASS(NETWORK), .function = "getaddrinfo" },
	  "Name lookups block; cache the address, or run a caching resolver." },
	{ { ANY_BLOCKING & ~CLASS(LOCK), true, .function = "SyncWorker." },
	  "A sync worker serves nobody else meanwhile; shorten this, or give Gunicorn --threads." },
	{ { CLASS(ON_CPU), true },
	  "Nothing else is served while this computes; make it cheaper, or move it off the loop." },
	{ { ANY_BLOCKING, true },
	  "Nothing else is served while this call blocks; use a non-blocking form, or hand it to "
	  "a thread." },

	{ { CLASS(NETWORK), .resource = CLIENT_PREFIX },
	  "A slow client holds a thread; put a buffering proxy in front, or set a timeout." },
	{ { CLASS(CHILD), .call = "sleep" },
	  "Polling notices the child's exit late; wait without a timeout, or poll a pidfd." },
	{ { SPAWNING, .repeated = true, .for_children = true },
	  "A process is started for each call; do the work in-process, or keep a helper running." },
	{ { CLASS(RUNQUEUE), .resource = GROUP_OF_IDLE_CPUS }, NULL },
	{ { CLASS(RUNQUEUE), .program = "nginx" },
	  "Give each worker a CPU of its own with worker_cpu_affinity, and keep other work off it." },
	{ { CLASS(RUNQUEUE), .behind_own_kind = true },
	  "It has more busy workers than CPUs; use fewer workers, or give them more CPUs." },
	{ { CLASS(RUNQUEUE), .resource = GROUP_OF_OWN_THREADS },
	  "It has more busy threads than CPUs; use fewer threads, or give it more CPUs." },
	{ { CLASS(RUNQUEUE) },
	  "Move the two apart with taskset or cpusets, or lower the other's priority." },
	{ { CLASS(THROTTLED), .runtime = "go" },
	  "Raise the group's CPU limit, or set GOMAXPROCS to match it." },
	{ { CLASS(THROTTLED) }, "Raise the group's CPU limit, or use fewer threads at once." },
	{ { CLASS(MEMORY), .resource = GROUP_OF_FREE_MEMORY },
	  "Memory is short; raise the group's limit, or use less." },
	{ { CLASS(STOPPED) }, "Send it SIGCONT, detach the debugger, or thaw its cgroup." },
	{ { ~0U }, NULL },
};
// clang-format on

static bool contains(const char *text, const char *part)
{
	return !part || (text && strstr(text, part));
}

/* Rather than one helper that lives on. */
static bool awaits_many_children(const struct finding *finding)
{
	const struct thread_summary *child;

	if (!finding->under->len)
		return false;
	child = ((const struct finding *)finding->under->pdata[0])->worst_thread;
	return 2 * life_ns(child) < finding->total_ns / finding->thread_count;
}

static bool holder_is_own_kind(const struct finding *finding, const struct analysis *analysis)
{
	const struct process_info *own = finding->worst_thread->info->process;

	if (finding->cause->group != own->name || !own->parent || !finding->significant)
		return false;
	for_each_pointer(struct process_info, process, analysis->profile->processes)
		if (process != own && process->parent == own->parent && process->name == own->name)
			return true;
	return false;
}

static bool fits(const struct situation *when, const struct finding *finding,
		 const struct analysis *analysis)
{
	const struct thread_info *thread = finding->worst_thread->info;
	const struct cause *cause = finding->cause;

	return when->classes & 1U << cause->class && (!when->asynchronous || cause->asynchronous) &&
	       (!when->in_loop || (thread->loop == LOOP_OWN && !cause->asynchronous)) &&
	       (!when->repeated || finding->count > FEW_WAITS) &&
	       (!when->ongoing || finding->ongoing) &&
	       (!when->for_children || awaits_many_children(finding)) &&
	       (!when->deadlocked || finding->worst_thread->deadlocked) &&
	       (!when->behind_own_kind || holder_is_own_kind(finding, analysis)) &&
	       contains(thread->process->name, when->program) &&
	       contains(thread->process->runtime, when->runtime) &&
	       contains(cause->call, when->call) && contains(cause->action, when->action) &&
	       contains(cause->resource, when->resource) &&
	       (!when->function || has_function(cause->stack, when->function));
}

const char *finding_advice(const struct finding *finding, const struct analysis *analysis)
{
	size_t row = 0;

	while (!fits(&rows[row].when, finding, analysis))
		row++;
	return rows[row].advice;
}
