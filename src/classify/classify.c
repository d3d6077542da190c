#include <sys/syscall.h>

#include "classify/resources.h"
#include "classify/variants.h"
#include "profile/terms.h"

static void apply(const struct conclusion *conclusion, const struct facts *facts,
		  struct cause *cause)
{
	g_autoptr(GString) name = g_string_new(conclusion->resource);
	g_autoptr(GString) group = g_string_new(NULL);

	*cause = (struct cause){
		.class = conclusion->class,
		.idleness = conclusion->idleness,
		.reason = intern(conclusion->reason),
		.action = intern(conclusion->action),
		.stack = facts->wait->stack,
	};
	if (conclusion->name)
		conclusion->name(facts, &(struct resource){ name, group });
	variants_name(cause, name->str, group->len ? group->str : name->str);
}

/* Real-time kernels, and busy ones, run interrupts in threads. */
static bool is_interrupt_thread(const char *name)
{
	return g_str_has_prefix(name, "ksoftirqd/") || g_str_has_prefix(name, "ktimers/") ||
	       g_str_has_prefix(name, "irq/");
}

static const char *device_of(const struct wait *wait, const struct cause *cause)
{
	if (wait->record->flags & WAIT_UNINTERRUPTIBLE)
		return cause->class == CLASS_FILE || wait->record->flags & WAIT_IO ? "the disk"
										   : "an interrupt";
	if (cause->class != CLASS_NETWORK)
		return NULL;
	if (!wait->file || wait->file->flags & (FILE_READY | FILE_WRITING | FILE_LISTENER) ||
	    syscall_numbered(wait->record->syscall)->kind != CALL_POLL)
		return "the network";
	return "a timer or the network";
}

/* Nothing has ended this futex wait yet, but its timeout will. */
static bool has_deadline(const struct wait_record *record)
{
	return record->header.kind == RECORD_OPEN_WAIT && record->syscall == SYS_futex &&
	       record->registers.value[REG_ARG3];
}

/* The GIL and SQLite's locks are tried again and again: their timer ends no wait. */
static bool retries_lock(const struct wait *wait, const struct cause *cause)
{
	return wait->hint.lock || (cause->class == CLASS_LOCK &&
				   syscall_numbered(wait->record->syscall)->kind == CALL_SLEEP);
}

void classify_waker(const struct wait *wait, struct cause *cause)
{
	const struct party *waker = &wait->waker;
	const char *device = device_of(wait, cause);
	g_autofree char *name = NULL;

	if (waker->name && !is_interrupt_thread(waker->name)) {
		if (waker->process != wait->thread->process)
			name = g_strdup(waker->command);
		else if (waker->thread_name == waker->name)
			name = g_strdup("another thread");
		else
			name = g_strconcat("thread ", waker->thread_name, NULL);
		cause->waker_kind = WAKER_TASK;
		cause->waker = variants_waker(cause, name);
	} else if (retries_lock(wait, cause) || has_deadline(wait->record)) {
		cause->waker_kind = WAKER_TIMER;
	} else if (wait->record->flags & (WAIT_WOKEN | WAIT_INTERRUPT) &&
		   !(wait->record->flags & WAIT_LOOP)) {
		cause->waker_kind = device ? WAKER_DEVICE : WAKER_TIMER;
		cause->waker = intern(device ?: "a timer");
	}
}

static bool is_mid_request(const struct wait *wait, struct classify_memory *memory)
{
	const struct file_record *file = wait->file;
	bool again;

	if (!file || !(file->flags & FILE_ACCEPTED) || !file->peer_port)
		return false;
	again = memory->client_socket == file->inode && memory->bytes_sent == file->bytes_sent;
	memory->client_socket = file->flags & FILE_READY ? file->inode : 0;
	memory->bytes_sent = file->bytes_sent;
	return again;
}

void classify_blocked(const struct wait *wait, struct classify_memory *memory, struct cause *cause)
{
	const struct syscall *call = syscall_numbered(wait->record->syscall);
	struct facts facts = {
		.wait = wait,
		.record = wait->record,
		.file = wait->file,
		.call = call->kind,
		.kernel_signs = kernel_signs(wait->stack),
		.writing = call->kind == CALL_WRITE ||
			   (wait->file && wait->file->flags & FILE_WRITING),
		.mid_request = is_mid_request(wait, memory),
	};

	/* A call that is restarted after a stop has lost its number. */
	if (facts.kernel_signs & (SIGN_SLEEP | SIGN_FUTEX))
		facts.call = facts.kernel_signs & SIGN_SLEEP ? CALL_SLEEP : CALL_FUTEX;
	apply(conclude_from_names(&facts) ?: conclude_from_structure(&facts), &facts, cause);
	cause->call = intern(call->name);
	/* A poll whose set has moved looks like part of a turn, until the set has been read. */
	cause->in_turn = (wait->record->flags & (WAIT_IN_TURN | WAIT_LOOP)) == WAIT_IN_TURN;
	if (cause->class == CLASS_LOCK || cause->class == CLASS_SLEEP || cause->class == CLASS_PIPE)
		cause->in_turn |= serves_request(wait->stack);
	if (wait->hint.idle && cause->class != CLASS_STOPPED) {
		cause->idleness = IDLE_RUNTIME;
		cause->reason = intern(wait->hint.idle);
	}
	classify_waker(wait, cause);
}

void classify_runqueue(const struct wait *wait, struct cause *cause)
{
	static const struct conclusion throttled = { CLASS_THROTTLED, "out of CPU quota in",
						     .name = name_quota },
				       contended = { CLASS_RUNQUEUE, "waiting for a CPU held by",
						     .name = name_holder },
				       waking = { CLASS_RUNQUEUE, "waiting for",
						  .resource = GROUP_OF_IDLE_CPUS };
	const struct party *holder = &wait->holder;

	apply(wait->record->flags & WAIT_THROTTLED ? &throttled
	      : holder->name			   ? &contended
						   : &waking,
	      &(struct facts){ .wait = wait, .record = wait->record }, cause);
}

void classify_sample(const struct wait *sample, struct cause *cause)
{
	*cause = (struct cause){
		.class = CLASS_ON_CPU,
		.action = intern("computing on"),
		.resource = intern("the CPU"),
		.group = intern("the CPU"),
		.stack = sample->stack,
	};
}
