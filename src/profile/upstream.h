/* How asynchronous causes are told apart. */
#pragma once

#include "profile/cause.h"

#define CALL_OF_CONNECT "connect"
#define CALL_OF_REQUEST "send"
#define GROUP_OF_MUTEXES "a mutex"
#define GROUP_OF_UNANSWERED "an answer from this process"
#define REASON_ONE_WAY "a one-way stream, which expects no reply"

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
