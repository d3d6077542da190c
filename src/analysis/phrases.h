/* The words for causes, shared by every output. They hold hostile names: make them printable. */
#pragma once

#include "profile/cause.h"

/* "handler.lua:5", or the function where there is no line. Interned. */
const char *site_label(const struct frame *site);

/* What it is that waits: "thread", "request" or "goroutine". */
const char *waiter_name(const struct cause *cause);

/* "reading a pipe from `sh -c date`". Free it. */
char *cause_phrase(const struct cause *cause);

/* The same, with "at main.c:4" where the site says anything. Free it. */
char *placed_phrase(const struct cause *cause);

/*
 * One link of the chain of who ended a wait: "`sh`, which was waiting for `sleep 1` at main.c:4".
 * The next is that of cause->meanwhile. NULL if the waker is unknown. Free it.
 */
char *waker_phrase(const struct cause *cause);

/* Whether a link of that chain, which starts at `cause`, says more than the finding does. */
bool waker_is_telling(const struct cause *cause, const struct cause *link);

/* Whether a view of the application's frames leaves this one out. */
bool frame_is_folded(const struct frame *frame);
