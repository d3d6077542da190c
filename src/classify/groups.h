/* The resources and actions that the analysis knows by name. */
#pragma once

#define GROUP_OF_CONDITIONS "a condition"
#define GROUP_OF_QUEUES "an empty queue"
#define GROUP_OF_FUTURES "a future"
#define GROUP_OF_POOL_RESULTS "a pool's result"
#define GROUP_OF_QUEUED_TASKS "a queue's tasks to be done"
#define GROUP_OF_OWN_PIPES "the process itself or a fork of it"
#define GROUP_OF_OWN_THREADS "its own threads"

#define ACTION_READS_PIPE "reading a pipe from"
#define ACTION_WRITES_PIPE "writing to a full pipe read by"
