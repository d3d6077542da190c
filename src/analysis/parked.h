/* A condition is waited on for work, but also in the middle of it: for a pool, or a result. */
#pragma once

#include "analysis/analysis.h"

/* The portions of one process's threads that look like waits for work, and are not: a new set. */
GHashTable *parked_amid_work(const GPtrArray *threads);
