/* What a stretch of a thread's time went on. Interned, like the stacks and strings in it. */
#pragma once

#include "common/frame.h"

enum wait_class {
	CLASS_NETWORK,
	CLASS_CHILD,
	CLASS_PIPE,
	CLASS_FILE,
	CLASS_RUNQUEUE,
	CLASS_THROTTLED,
	CLASS_LOCK,
	CLASS_SLEEP,
	CLASS_MEMORY,
	CLASS_STOPPED,
	CLASS_OTHER,
	CLASS_ON_CPU,
	CLASS_COUNT
};

/* How a wait looks by itself. The analysis has the last word, as it sees the whole process. */
enum idleness {
	IDLE_NEVER,
	IDLE_ALWAYS,   /* it waits for the world outside: a connection, a request, a signal */
	IDLE_PARKED,   /* on a condition, a semaphore or a queue */
	IDLE_JOINING,  /* for other threads to end */
	IDLE_LAUNCHER, /* a shell or the like, for its child */
	IDLE_RUNTIME,  /* a runtime's own thread, parked or keeping house */
	IDLENESS_COUNT
};

enum waker_kind {
	WAKER_UNKNOWN,
	WAKER_TASK,
	WAKER_TIMER,
	WAKER_DEVICE,
	WAKER_KINDS
};

#define NO_PEER "an unconnected socket"

/* Strings may be hostile, and are NULL when there is nothing to say. */
struct cause {
	enum wait_class class;
	enum idleness idleness;
	enum waker_kind waker_kind;
	bool in_turn;	      /* between two polls of an event loop, or in a request's handler */
	bool asynchronous;    /* it held no thread, so it is no part of any thread's time */
	const char *reason;   /* why it may be idle: "waiting for a connection" */
	const char *call;     /* the system call */
	const char *action;   /* for a sentence: "reading a pipe from" `resource`; never NULL */
	const char *resource; /* "127.0.0.1:5432", a command line, a path; never NULL */
	const char *group;    /* what the variants of a resource share; never NULL */
	const char *waker;    /* who or what ended the wait */
	const struct stack *stack;
	const struct frame *site; /* cause_intern() sets it from the stack; NULL if that is empty */
	/* What the waker was mostly doing meanwhile, with only its site for a stack. */
	const struct cause *meanwhile;
	u32 serial; /* cause_intern() sets it: how many causes came before */
};

/* The one copy of `cause`, whose strings, stack and `meanwhile` must be interned already. */
const struct cause *cause_intern(const struct cause *cause);

/* A cause for time that has no stack, charged to a marker such as "[stack lost]". */
const struct cause *cause_unknown(enum wait_class class, const char *marker);

/* The innermost frame of the application's own code, or else the one that tells most. */
const struct frame *stack_site(const struct stack *stack);

/* "network", "on_cpu" and so on. */
const char *class_name(enum wait_class class);

/* "unknown", "task", "timer" or "device". */
const char *waker_kind_name(enum waker_kind kind);

/* The three ways to spend wall time. */
enum state {
	STATE_ON_CPU,
	STATE_RUNQUEUE,
	STATE_BLOCKED,
	STATE_COUNT
};

static inline enum state class_state(enum wait_class class)
{
	if (class == CLASS_ON_CPU)
		return STATE_ON_CPU;
	return class == CLASS_RUNQUEUE || class == CLASS_THROTTLED ? STATE_RUNQUEUE : STATE_BLOCKED;
}

/* The class for time of which only the state is known. */
enum wait_class state_class(enum state state);
