/* The rules that go by function names, for waits whose structure says too little. */
#include <fnmatch.h>
#include <string.h>

#include "classify/resources.h"
#include "profile/terms.h"

#define ANY_CALL (~0U)
#define PARKS (CALL(FUTEX) | CALL(SEMAPHORE) | CALL(POLL))
#define LOCK(what) CLASS_LOCK, "waiting for", what
#define MUTEX CLASS_LOCK, "waiting for", NULL, name_mutex
#define QUEUE CLASS_LOCK, "waiting on", GROUP_OF_QUEUES, NULL, AWAITS_WORK
#define JOIN CLASS_LOCK, "waiting for", "another thread to end", NULL, AWAITS_THREADS
#define CONDITION CLASS_LOCK, "waiting on", GROUP_OF_CONDITIONS, NULL, AWAITS_WORK

/* The first row that some frame fits decides. Patterns are those of fnmatch, with ksh's groups. */
// clang-format off
static const struct rule {
	const char *function, *file;
	u32 calls;
	struct conclusion then;
	bool innermost; /* of the frames of its language */
} rules[] = {
	/* Python builds all of these from one kind of lock, which is a semaphore. */
	{ "?(*.)put", "*/queue?(s).py", CALL(FUTEX), { LOCK("room in a full queue") } },
	{ "?(*.)join", "*/queue?(s).py", CALL(FUTEX), { LOCK(GROUP_OF_QUEUED_TASKS) } },
	{ "?(*.)@(wait|next)", "*/multiprocessing/pool.py", CALL(FUTEX), { LOCK(GROUP_OF_POOL_RESULTS) } },
	{ "?(*.)get", "*/queue.py", CALL(FUTEX), { QUEUE } },
	{ "?(*.)get", "*/multiprocessing/queues.py", ANY_CALL, { QUEUE } },
	{ "?(*.)_handle_@(tasks|results|workers)", "*/multiprocessing/pool.py",
	  CALL(FUTEX) | CALL(READ) | CALL(POLL), { QUEUE } },
	{ "?(*.)wait_result_broken_or_wakeup", "*/concurrent/futures/process.py", CALL(POLL), { QUEUE } },
	{ "main", "*/multiprocessing/resource_tracker.py", CALL(READ), { QUEUE } },
	{ "_worker", "*/concurrent/futures/thread.py", CALL(FUTEX), { QUEUE }, true },
	{ "?(*.)@(result|exception|wait|as_completed)", "*/concurrent/futures/_base.py", CALL(FUTEX),
	  { LOCK(GROUP_OF_FUTURES) } },
	{ "?(*.)@(join|_shutdown)", "*/threading.py", CALL(FUTEX), { JOIN } },
	{ "?(*.)@(acquire|handle)", "*/logging/__init__.py", CALL(FUTEX),
	  { LOCK("a logging handler's lock") }, true },
	{ "?(*.)acquire", "*/threading.py", CALL(FUTEX), { LOCK("a semaphore") } },
	{ "?(*.)wait", "*/threading.py", CALL(FUTEX), { CONDITION }, true },
	{ "*", "*.py", CALL(FUTEX), { LOCK("a lock") }, true },

	/* PostgreSQL's backends wait for everything on one latch or one semaphore. */
	{ "XactLockTableWait", NULL, PARKS, { LOCK(GROUP_OF_ROW_LOCKS) } },
	{ "heap_@(update|delete|lock_tuple)", NULL, CALL(POLL), { LOCK(GROUP_OF_ROW_LOCKS) } },
	{ "ProcSleep", NULL, PARKS, { LOCK("a table or advisory lock") } },
	{ "XLogFlush", NULL, PARKS, { LOCK("the WAL write lock") } },
	{ "LWLock@(Acquire*|WaitForVar)", NULL, PARKS, { LOCK("a lightweight lock") } },
	{ "@(PGSemaphoreLock|ProcWaitForSignal|ConditionVariable*Sleep)", NULL, PARKS,
	  { LOCK("another backend") } },
	{ "SyncRepWaitForLSN", NULL, PARKS, { CLASS_NETWORK, "waiting for", "a synchronous standby" } },
	{ "pg_sleep", NULL, PARKS, { CLASS_SLEEP, "sleeping on", "a timer" } },

	/* SQLite polls for its locks. */
	{ "sqlite@(3InvokeBusyHandler|DefaultBusyCallback)", NULL, CALL(SLEEP),
	  { LOCK(GROUP_OF_SQLITE_LOCKS) } },

	/* Node's spawnSync, where the child shares no pipe with it. */
	{ "node::SyncProcessRunner::*", NULL, CALL(POLL), { CLASS_CHILD, "waiting for", NULL, name_child } },

	/* The JVM does these on conditions. */
	{ "JVM_Sleep*", NULL, CALL(FUTEX), { CLASS_SLEEP, "sleeping on", "a timer" } },
	{ "ObjectMonitor::@(enter|EnterI)*", NULL, CALL(FUTEX), { LOCK("a monitor") } },

	{ "*@(pthread_mutex_*lock|lll_lock_wait)*", NULL, CALL(FUTEX), { MUTEX } },
	{ "*pthread_rwlock_*", NULL, CALL(FUTEX), { LOCK("a read-write lock") } },
	{ "*Mutex?(>)::@(lock|Lock)*", NULL, CALL(FUTEX), { MUTEX } },
	{ "*RwLock?(>)::@(read|write|lock)*", NULL, CALL(FUTEX), { LOCK("a read-write lock") } },
	{ "*@(std::sync::mp[ms]c|crossbeam_channel)::*::recv*", NULL, CALL(FUTEX), { QUEUE } },
	{ "*@(std::sync::mp[ms]c|crossbeam_channel)::*::send*", NULL, CALL(FUTEX),
	  { LOCK("room in a full queue") } },
	{ "std::@(future|shared_future|__basic_future|__atomic_futex_unsigned_base)*", NULL,
	  CALL(FUTEX), { LOCK(GROUP_OF_FUTURES) } },
	{ "*pthread_barrier_wait", NULL, CALL(FUTEX), { LOCK("other threads at a barrier") } },
	{ "*pthread_*join*", NULL, CALL(FUTEX), { JOIN } },
	{ "*pthread_cond_*wait*", NULL, CALL(FUTEX), { CONDITION } },
};

static const struct {
	const char *function;
	enum kernel_sign sign;
} signs[] = {
	{ "@(handle_mm_fault|*exc_page_fault)", SIGN_FAULT },
	{ "@(filemap_fault|*_page_mkwrite)", SIGN_FILE_FAULT },
	{ "@(try_to_free_*pages|*mem_cgroup_handle_over_high|try_to_compact_pages|do_swap_page)",
	  SIGN_RECLAIM },
	{ "schedule_rtlock", SIGN_SPINLOCK },
	{ "fifo_open", SIGN_FIFO_OPEN },
	{ "*@(nanosleep|nsleep)_restart", SIGN_SLEEP },
	{ "futex_wait_restart", SIGN_FUTEX },
	{ "[![]*", SIGN_NAMED }, /* not "[kernel]" */
};
// clang-format on

G_STATIC_ASSERT(G_N_ELEMENTS(rules) < 63);

static bool matches(const char *pattern, const char *text)
{
	return !pattern || (text && !fnmatch(pattern, text, FNM_EXTMATCH));
}

/* A bit for each row that the frame fits: of `signs` for the kernel's, else of `rules`. */
static u64 rows_of(const struct frame *frame)
{
	static GHashTable *known;
	void *cached;
	u64 rows = 0;

	if (!frame->function)
		return 0;
	known = known ?: g_hash_table_new(NULL, NULL);
	if (g_hash_table_lookup_extended(known, frame, NULL, &cached))
		return GPOINTER_TO_SIZE(cached);
	for (size_t i = 0; frame->kind == FRAME_KERNEL && i < G_N_ELEMENTS(signs); i++)
		rows |= matches(signs[i].function, frame->function) ? signs[i].sign : 0;
	for (size_t i = 0; frame->kind != FRAME_KERNEL && i < G_N_ELEMENTS(rules); i++)
		rows |= (u64)(matches(rules[i].file, frame->file) &&
			      matches(rules[i].function, frame->function))
			<< i;
	g_hash_table_insert(known, (void *)frame, GSIZE_TO_POINTER(rows));
	return rows;
}

u32 kernel_signs(const struct stack *stack)
{
	u32 found = 0;

	for (u32 i = 0; i < stack->depth && stack->frames[i]->kind == FRAME_KERNEL; i++)
		found |= rows_of(stack->frames[i]);
	return found;
}

bool serves_request(const struct stack *stack)
{
	static const char *const handlers[] = { "finish_request", "handle_request", "wsgi_app",
						"_get_response", "_call_behavior" };

	for (u32 i = 0; i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];
		const char *dot;

		if (frame->kind != FRAME_PYTHON || frame->role == ROLE_APPLICATION ||
		    !frame->function)
			continue;
		dot = strrchr(frame->function, '.');
		for (size_t k = 0; k < G_N_ELEMENTS(handlers); k++)
			if (!strcmp(dot ? dot + 1 : frame->function, handlers[k]))
				return true;
	}
	return false;
}

const struct conclusion *conclude_from_names(const struct facts *facts)
{
	const struct stack *stack = facts->wait->stack;
	const struct frame *innermost = NULL;
	u64 anywhere = 0;

	if (facts->wait->hint.lock || facts->kernel_signs & SIGN_SPINLOCK ||
	    facts->record->flags & (WAIT_STOPPED | WAIT_UNINTERRUPTIBLE))
		return NULL;
	if (facts->call == CALL_POLL && facts->file && facts->file->flags & FILE_PAIR &&
	    !(facts->file->flags & FILE_BOTH_ENDS))
		return NULL;
	for (u32 i = 0; i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];

		if (frame->kind != FRAME_KERNEL)
			anywhere |= rows_of(frame);
		if (!innermost && frame->kind > FRAME_NATIVE)
			innermost = frame;
	}
	for (size_t i = 0; anywhere >> i; i++) {
		u64 rows = !rules[i].innermost ? anywhere : innermost ? rows_of(innermost) : 0;

		if (rows >> i & 1 && rules[i].calls & 1U << facts->call)
			return &rules[i].then;
	}
	return NULL;
}
