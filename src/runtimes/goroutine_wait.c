#include "runtimes/goroutine_wait.h"

#include "common/memory.h"

#include <string.h>

/* How far from the top of a parked goroutine's stack the function that explains it can be. */
#define MAX_EXPLAINING_DEPTH 10

/* The innermost function with a row decides. The runtime's wait reasons have no fixed numbers. */
static const struct wait_rule {
	const char *function;
	enum goroutine_kind kind;
	u32 semaphore; /* its offset in the mutex */
} wait_rules[] = {
	{ "internal/poll.runtime_pollWait", GOROUTINE_NETWORK, 0 },
	{ "runtime.chanrecv", GOROUTINE_CHANNEL, 0 },
	{ "runtime.chansend", GOROUTINE_CHANNEL, 0 },
	{ "runtime.selectgo", GOROUTINE_SELECT, 0 },
	{ "runtime.block", GOROUTINE_SELECT, 0 },
	{ "time.Sleep", GOROUTINE_SLEEP, 0 },
	{ "sync.(*Mutex).lockSlow", GOROUTINE_MUTEX, 4 },
	{ "internal/sync.(*Mutex).lockSlow", GOROUTINE_MUTEX, 4 },
	{ "sync.(*RWMutex).Lock", GOROUTINE_MUTEX, 8 },
	{ "sync.(*RWMutex).RLock", GOROUTINE_MUTEX, 12 },
	{ "internal/poll.(*fdMutex).rwlock", GOROUTINE_MUTEX, 0 },
	{ "sync.(*WaitGroup).Wait", GOROUTINE_WAIT_GROUP, 0 },
	{ "sync.(*Cond).Wait", GOROUTINE_COND, 0 },
};

/* Their receiver is a connection of net/http. */
static const char *const connection_methods[] = {
	"net/http.(*persistConn).roundTrip",	 "net/http.(*persistConn).readLoop",
	"net/http.(*http2ClientConn).roundTrip", "net/http.(*http2ClientConn).RoundTrip",
	"net/http.(*http2ClientConn).readLoop",	 NULL,
};

/* What runtime.pollDesc begins with. Its reader and writer are somewhere among the rest. */
struct poll_descriptor {
	u64 link, descriptor, rest[4];
};

static bool is_function(const struct frame *frame, const char *function)
{
	return frame->function && !strcmp(frame->function, function);
}

static const struct wait_rule *rule_for(const struct stack *stack)
{
	static const struct wait_rule other = { NULL, GOROUTINE_OTHER, 0 };

	for (u32 i = 0; i < MIN(stack->depth, MAX_EXPLAINING_DEPTH); i++)
		for (u32 row = 0; row < G_N_ELEMENTS(wait_rules); row++)
			if (is_function(stack->frames[i], wait_rules[row].function))
				return &wait_rules[row];
	return &other;
}

static bool is_accepting(const struct stack *stack)
{
	for (u32 i = 0; i < MIN(stack->depth, MAX_EXPLAINING_DEPTH); i++)
		if (is_function(stack->frames[i], "internal/poll.(*FD).Accept"))
			return true;
	return false;
}

static bool is_of_runtime(const struct stack *stack)
{
	for (u32 i = 0; i < stack->depth; i++)
		if (stack->frames[i]->role != ROLE_RUNTIME)
			return false;
	return true;
}

/*
 * Where the arguments of `function` are, or 0. They come in registers, but one that is needed
 * after a call is spilled to its own slot, at the bottom of the caller's frame.
 */
static u64 arguments_of(struct program *program, const GArray *native, const char *function)
{
	for (u32 i = 0; i + 1 < native->len; i++) {
		const struct native_frame *frame = &g_array_index(native, struct native_frame, i);
		const struct stack *names = space_frames(program->space, frame->address);

		if (names->depth && is_function(names->frames[names->depth - 1], function))
			return frame[1].sp;
	}
	return 0;
}

static void read_connection(struct program *program, const GArray *native,
			    const struct user_stack *stack, struct goroutine *goroutine)
{
	for (u32 i = 0; i < goroutine->stack->depth; i++) {
		const char *function = goroutine->stack->frames[i]->function;

		if (function && g_strv_contains(connection_methods, function)) {
			user_stack_read(stack, arguments_of(program, native, function),
					&goroutine->connection);
			return;
		}
	}
}

/* runtime_pollWait(descriptor *pollDesc, mode int) */
static bool read_poll(pid_t pid, u64 g, const struct user_stack *stack, u64 arguments,
		      struct goroutine *goroutine)
{
	struct poll_descriptor polled;
	u64 address, mode;

	if (!user_stack_read(stack, arguments, &address) ||
	    !user_stack_read(stack, arguments + sizeof(u64), &mode) ||
	    !memory_read(pid, address, &polled, sizeof(polled)))
		return false;
	goroutine->descriptor = (int)polled.descriptor;
	goroutine->writing = (u8)mode == 'w';
	goroutine->accepting = is_accepting(goroutine->stack);
	for (u32 i = 0; i < G_N_ELEMENTS(polled.rest); i++)
		if (polled.rest[i] == g)
			return true;
	return false;
}

bool goroutine_describe_wait(struct program *program, u64 g, const struct user_stack *stack,
			     struct goroutine *goroutine)
{
	g_autoptr(GArray) native = g_array_sized_new(FALSE, FALSE, sizeof(struct native_frame), 32);
	g_autoptr(GPtrArray) frames = g_ptr_array_sized_new(32);
	const struct wait_rule *rule;
	u64 semaphore;

	go_append_stack(program, stack, native, frames);
	goroutine->stack = stack_intern((const struct frame *const *)frames->pdata, frames->len);
	goroutine->of_runtime = is_of_runtime(goroutine->stack);
	rule = rule_for(goroutine->stack);
	goroutine->kind = rule->kind;
	if (rule->kind == GOROUTINE_NETWORK || rule->kind == GOROUTINE_SELECT)
		read_connection(program, native, stack, goroutine);
	if (rule->kind == GOROUTINE_NETWORK)
		return read_poll(program->pid, g, stack,
				 arguments_of(program, native, rule->function), goroutine);
	if (rule->kind == GOROUTINE_MUTEX &&
	    user_stack_read(stack, arguments_of(program, native, "runtime.semacquire1"),
			    &semaphore))
		goroutine->mutex = semaphore - rule->semaphore;
	return true;
}
