/* The traced processes and threads, with each process's mappings and runtime. */
#pragma once

#include "capture/events.h"
#include "capture/hooks.h"

struct tasks {
	const struct capture_sink *sink;
	struct hooks *hooks;
	struct symbols *symbols;
	struct program_sink program_sink;
	GHashTable *processes;		     /* by pid: the latest to have it */
	GHashTable *living;		     /* a set of those that have not exited */
	GHashTable *threads;		     /* by id */
	GHashTable *tids;		     /* by tid: the latest to have it */
	GQueue dead_threads, dead_processes; /* kept a while, as records may still name them */
	GHashTable *plain_programs; /* names of those whose last run ended without a runtime */
	GPtrArray *unprobed;	    /* processes whose mappings have changed */
	u32 loops;		    /* live threads that have one */
	bool with_services;	    /* each process's is looked up */
};

void tasks_init(struct tasks *tasks, const struct capture_sink *sink, struct hooks *hooks,
		struct symbols *symbols);

/* These two give NULL for what is not traced. */
struct process *tasks_process(const struct tasks *tasks, pid_t pid);
struct thread *tasks_thread_of_tid(const struct tasks *tasks, pid_t tid);

/* Starts to follow a running process, if that is not being done yet. */
struct process *tasks_adopt(struct tasks *tasks, pid_t pid);

/* The thread that a record is about. One that is new is added. */
struct thread *tasks_thread(struct tasks *tasks, const struct record_header *record);

void tasks_fork(struct tasks *tasks, const struct thread_record *record);
void tasks_exec(struct tasks *tasks, const struct exec_record *record);
void tasks_move(struct tasks *tasks, const struct record_header *record);
void tasks_exit(struct tasks *tasks, struct thread *thread, u64 time);
void tasks_set_loop(struct tasks *tasks, struct thread *thread, u64 key);

/* `mapping` is NULL when an exec removes them all. */
void tasks_map(struct tasks *tasks, pid_t pid, const struct mapping *mapping);

/* Takes from /proc what lost records would have told: mappings, and perhaps whole programs. */
void tasks_reread(struct tasks *tasks, bool execs_too);

/* Looks for runtimes where mappings have changed; with `all`, in every live process. */
void tasks_probe(struct tasks *tasks, bool all);

/* After a reading that began at `time`: ends the threads that it missed, and frees the long dead.
 */
void tasks_tidy(struct tasks *tasks, u64 time);
