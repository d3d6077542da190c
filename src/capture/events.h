/* What a capture gives: processes, threads, and their waits with stacks. */
#pragma once

#include "bpf/upstream_records.h"
#include "runtimes/goroutines.h"

#define STACK_LOST "[stack lost]"

struct process {
	pid_t pid;
	const char *name, *command; /* interned */
	const char *runtime;
	const char *service; /* as in struct process_info */
	bool is_fork;	     /* it has run no program of its own */
	u64 exited_at;	     /* 0 while it has threads */
	struct space *space;
	void *data; /* the sink's own */

	/* The rest is private to src/capture. */
	pid_t parent_pid;
	struct program *program;
	struct goroutines *goroutines; /* its reader, once it is known to be Go */
	u64 counted_at;		       /* when they were last sampled */
	u64 born_at;
	u32 live_threads;
	bool in_exec; /* its old mappings are gone, and its registers are still the old ones */
	bool needs_probe;
	bool needs_title;
};

struct thread {
	u32 id;
	pid_t tid;
	struct process *process;
	u64 loop_key; /* threads of one process that share one take turns at one loop; 0 for none */
	u64 exited_at;
	u64 read_at;
	void *data; /* the sink's own */
};

/* A process that had a part in a wait. All is zero if there was none. */
struct party {
	pid_t pid;
	const char *name, *command; /* interned */
	const char *thread_name;    /* interned, or NULL */
	struct process *process;    /* NULL unless it is traced */
	struct thread *thread;
};

/* A wait, or a sample of a running thread. */
struct wait {
	struct thread *thread;
	const struct wait_record *record;
	const struct stack *stack;
	struct runtime_hint hint;
	struct party waker;
	struct party holder;		/* had the CPU meanwhile */
	struct party child;		/* the call waits for it, or a sleep polls for it */
	struct party peer;		/* at the other end of `file`, if that is on this machine */
	const struct file_record *file; /* of those in the record, the one that it waited for */
};

/* The other end of connections that a target opened. */
struct peer {
	struct file_record socket;
	const char *name; /* of its process, if that is on this machine; interned */
};

/* Waits for one peer since the last reading, or a fact about the process if `peer` is NULL. */
struct upstream {
	struct thread *thread;
	const struct peer *peer;
	struct upstream_sum sum;
};

struct parked {
	struct goroutine goroutine;
	const struct peer *peer; /* of its descriptor, or of the connection that it calls through */
	bool awaits_reply;	 /* a request is outstanding on its descriptor */
	bool is_pipe;
};

/* The parked goroutines of one process at one moment. */
struct goroutine_sample {
	struct thread *thread; /* its first */
	const GArray *parked;
	u64 weight_ns; /* the time that the moment stands for */
	double scale;  /* how many goroutines each stands for */
	bool is_first;
};

struct capture_sink {
	/* A process is new, in which case `parent` may be set, or its names have changed. */
	void (*process)(void *context, struct process *process, const struct process *parent);
	/* A thread's totals so far: at its start and end, and at every reading. */
	void (*totals)(void *context, struct thread *thread, const struct thread_record *record);
	/* An open wait is given once. Readings then show it go on, until it is given as ended. */
	void (*wait)(void *context, const struct wait *wait);
	void (*sample)(void *context, const struct wait *sample);
	void (*stall)(void *context, struct thread *thread, const struct turn *turn);
	/* The thread has been gone for a while, and is about to be freed. */
	void (*forget)(void *context, struct thread *thread);
	void (*notice)(void *context, const char *text);
	void *context;
	/* At every reading, after the waits of threads: a GArray of struct upstream. */
	void (*upstreams)(void *context, const GArray *upstreams);
	void (*goroutines)(void *context, const struct goroutine_sample *sample);
};
