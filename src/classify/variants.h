/* Bounds the names that one site can have, so that memory follows code and not events. */
#pragma once

#include "profile/cause.h"

/* Sets the resource and group of a cause that has its class and stack. */
void variants_name(struct cause *cause, const char *resource, const char *group);

/* The interned name of a waker, for a cause that has its class and stack. */
const char *variants_waker(const struct cause *cause, const char *waker);
