/* What each language implements, and what it may use. Private to src/runtimes. */
#pragma once

#include "runtimes/runtimes.h"

/* A physical frame with its names. */
struct named_frame {
	u64 address, sp;
	struct module *module;	    /* NULL in anonymous memory */
	const struct stack *frames; /* from space_frames() */
};

/* What `weave` works from. */
struct weaving {
	const struct thread_capture *capture; /* its walk is NULL unless made with our config */
	const struct named_frame *native;     /* innermost first */
	u32 native_count;
	const struct frame *native_end; /* NULL, or the marker that says why they stop short */
};

enum probe_result {
	PROBE_ABSENT,	   /* not in these mappings */
	PROBE_LATER,	   /* present but not ready: ask again */
	PROBE_UNSUPPORTED, /* present, and the notice is given: `weave` still folds its frames */
	PROBE_READY,	   /* program->config.data is filled in */
};

struct runtime {
	/* Looks for the runtime among the mappings, and fills in the config. */
	enum probe_result (*probe)(struct program *program);
	/* Optional: unwinds code that has no table. Its context is a struct rule_context. */
	bool (*unwind)(void *context, const struct user_stack *stack, struct registers *registers);
	/* Appends native and language frames in call order, and any marker. */
	struct runtime_hint (*weave)(struct program *program, const struct weaving *weaving,
				     GPtrArray *frames);
};

struct rule_context {
	struct program *program;
	const struct thread_capture *capture;
};

struct program {
	pid_t pid;
	struct space *space;
	const struct program_sink *sink;
	const struct runtime *runtime;
	enum probe_result state;
	struct module *module; /* that holds the runtime; `probe` sets it */
	struct walk_config config;
	GHashTable *blobs;
};

/* The blob that a walker sent for this frame's code, or NULL. */
GBytes *program_blob(struct program *program, const struct walk_frame *frame, u32 part);

/* Tells the kernel of a change to program->config.data. */
void program_publish(struct program *program);

void program_notice(struct program *program, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Appends a native frame's names; those of program->module get ROLE_RUNTIME. */
void program_append_native(struct program *program, const struct named_frame *native,
			   GPtrArray *frames);
