/*
 * The words by which the analysis knows a cause. Recordings hold them, so rewording one changes the
 * verdicts on older recordings.
 */
#pragma once

#include <string.h>

#include "profile/cause.h"

#define GROUP_OF_CONDITIONS "a condition"
#define GROUP_OF_QUEUES "an empty queue"
#define GROUP_OF_FUTURES "a future"
#define GROUP_OF_POOL_RESULTS "a pool's result"
#define GROUP_OF_QUEUED_TASKS "a queue's tasks to be done"
#define GROUP_OF_OWN_PIPES "the process itself or a fork of it"
#define GROUP_OF_OWN_THREADS "its own threads"
#define GROUP_OF_SQL_POOLS "a connection of database/sql"
#define GROUP_OF_SQLITE_LOCKS "a locked SQLite database"
#define GROUP_OF_ROW_LOCKS "a row lock"
#define GROUP_OF_IDLE_CPUS "an idle CPU to wake up"
#define GROUP_OF_FREE_MEMORY "free memory or swap"

/* Of asynchronous causes. */
#define CALL_OF_CONNECT "connect"
#define CALL_OF_REQUEST "send"
#define GROUP_OF_MUTEXES "a mutex"
#define GROUP_OF_UNANSWERED "an answer from this process"
#define REASON_ONE_WAY "a one-way stream, which expects no reply"

/* Parts of a resource. */
#define CLIENT_PREFIX "a client of "
#define ABSTRACT_SOCKET_PREFIX '@'
#define GIL_NAME "GIL" /* as runtimes/python.c gives it */

#define ACTION_READS "reading"
#define ACTION_READS_PIPE ACTION_READS " a pipe from"
#define ACTION_READS_UNCLOSED_PIPE ACTION_READS " a pipe whose write end it also holds, from"
#define ACTION_WRITES_PIPE "writing to a full pipe read by"

/* Idle waits that cannot be holding a client's request. */
#define ACTION_POLLS_LISTENERS "listening for"
#define REASON_KEEPS_CONNECTION "net/http keeps the connection, and has no request to read"
#define REASON_POOLS_CONNECTION "net/http keeps the connection, and has no reply to read"

/* The end of the name of a Go handler. */
#define GO_HANDLER ".ServeHTTP"

static inline bool reads_pipe(const struct cause *cause)
{
	return cause->class == CLASS_PIPE && g_str_has_prefix(cause->action, ACTION_READS);
}

/* Of a network wait: its socket is a Unix one, or has no peer. */
static inline bool is_local_socket(const struct cause *cause)
{
	return *cause->group == '/' || *cause->group == ABSTRACT_SOCKET_PREFIX ||
	       !strcmp(cause->group, NO_PEER);
}

/* A call has the kernel's own name. */
static inline bool calls_accept(const struct cause *cause)
{
	return cause->call && g_str_has_prefix(cause->call, "accept");
}

static inline bool calls_poll(const struct cause *cause)
{
	return cause->call && (strstr(cause->call, "poll") || strstr(cause->call, "select"));
}

static inline bool calls_futex(const struct cause *cause)
{
	return !g_strcmp0(cause->call, "futex");
}

/* Asynchronous causes without a call are goroutines' own waits. */
static inline bool is_upstream(const struct cause *cause)
{
	return cause->asynchronous && cause->call;
}

static inline bool is_connect(const struct cause *cause)
{
	return !g_strcmp0(cause->call, CALL_OF_CONNECT);
}

/* Time that no reply had ended yet has no waker. */
static inline bool is_answered(const struct cause *cause)
{
	return cause->waker_kind != WAKER_UNKNOWN;
}
