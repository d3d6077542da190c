/* What each language implements, and what it may use. Private to src/runtimes. */
#pragma once

#include "runtimes/list.h"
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

#define DECLARE_RUNTIME(name) extern const struct runtime name##_runtime;
FOR_EACH_RUNTIME(DECLARE_RUNTIME)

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
	struct blobs *blobs;
	const struct language *unreadable; /* set while the stack being woven has such a frame */
	u64 running_ns, unreadable_ns;	   /* what its stacks have stood for */
	u64 modules_seen;		   /* a digest of the modules at the last probe */
	bool inherited; /* its config came by a fork, and has not been published for it */
};

/* Names one frame of a walk. NULL if it cannot, as when a blob is missing. */
typedef const struct frame *frame_decoder(struct program *program, const struct walk_frame *frame);

/* How to show a language's frames. */
struct language {
	const char *name; /* as markers and notices spell it: "Python" */
	frame_decoder *decode;
	frame_decoder *recover; /* optional: a second try, whose answer is not kept */
};

/* The blob that a walker sent for this frame's code, or NULL. */
GBytes *program_blob(struct program *program, const struct walk_frame *frame, u32 part);

/* Tells the kernel of a change to program->config.data. */
void program_publish(struct program *program);

void program_notice(struct program *program, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Appends a native frame's names; those of program->module get ROLE_RUNTIME. */
void program_append_native(struct program *program, const struct named_frame *native,
			   GPtrArray *frames);

/* Finds the first module that defines `name`, and the symbol's address in the process. */
const struct placed_module *program_symbol(struct program *program, const char *name, u64 *address);

/* A blob as an interned string that ends at its first NUL, or NULL. */
const char *program_blob_text(struct program *program, const struct walk_frame *frame, u32 part);

/* What `decode` gives, kept for each (code, tag, position, flags). NULL is not kept. */
const struct frame *program_decode(struct program *program, const struct walk_frame *frame,
				   frame_decoder *decode);

/* A fresh walk of the live process, to call a walker's functions on. Valid until the next. */
struct walk *walk_prepare(struct program *program);

/* Appends all native frames, and their marker. */
void weave_native(struct program *program, const struct weaving *weaving, GPtrArray *frames);

/* "[unreadable NAME frame]" */
const char *unreadable_marker(const struct language *language);

/* Appends a language's frame, or that marker. */
void weave_frame(struct program *program, const struct language *language,
		 const struct walk_frame *frame, GPtrArray *frames);

/* Appends a marker if the walk ended in WALK_CUT or WALK_UNREADABLE. */
void weave_end(struct program *program, const struct language *language,
	       const struct walk_result *walk, GPtrArray *frames);

/*
 * Appends the whole stack. A language frame goes just inside the native frame whose locals hold
 * its anchor; one without an anchor goes with its nearest caller that has one, or else with the
 * frame before it. Frames beyond a cut native stack follow the marker. `walk` may be NULL.
 */
void weave_by_anchor(struct program *program, const struct language *language,
		     const struct weaving *weaving, const struct walk_result *walk,
		     GPtrArray *frames);

/* ROLE_LIBRARY if `path` matches one of the NULL-terminated globs, in which * matches a slash. */
enum frame_role role_by_path(const char *path, const char *const *library_globs);

/* Gives ROLE_LIBRARY to the native frames from `first` on whose module matches such a glob. */
void weave_mark_libraries(GPtrArray *frames, u32 first, const char *const *library_globs);

/* A copy of a walk to change and then g_free(), with room for only its frames. NULL has none. */
struct walk_result *walk_copy(const struct walk_result *walk);
