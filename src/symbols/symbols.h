/* Native code: which file an address belongs to, who called it, and its name and line. */
#pragma once

#include "common/frame.h"
#include "common/x86_64.h"

struct symbols; /* all files seen so far, held by identity */
struct space;	/* the executable mappings of one process */
struct module;	/* one ELF file */

struct go_table;
struct go_rule;

/* One executable mapping, as /proc/PID/maps and perf's mmap2 records give it. */
struct mapping {
	u64 start, end, file_offset;
	dev_t device;
	u64 inode;	  /* 0 for anonymous memory */
	const char *path; /* as the process sees it; "[vdso]" and the like too */
	u64 generation;	  /* the inode's, which tells a reused number apart; 0 if unknown */
};

/* A copy of a thread's stack. Pages that could not be read are zeros. */
struct user_stack {
	struct registers registers;
	u64 address; /* of bytes[0]: a little below the stack pointer, for the red zone */
	const u8 *bytes;
	size_t size;
	bool cut; /* the stack goes on past the copy */
};

/* One physical frame. */
struct native_frame {
	u64 address; /* inside the current instruction: a return address minus one */
	u64 sp;	     /* its locals lie from here to the next frame's sp */
};

/*
 * A rule for code that has no unwind table, such as a JIT's. It turns `registers` into the
 * caller's, with REG_IP a return address, or answers false.
 */
struct unwind_rule {
	bool (*step)(void *context, const struct user_stack *stack, struct registers *registers);
	void *context;
};

/* A module, and what to add to its ELF addresses to get the process's. */
struct placed_module {
	struct module *module;
	u64 bias;
};

struct symbols *symbols_new(void);
void symbols_free(struct symbols *symbols);

/* The space of a running process, read from /proc. It is empty if the process has gone. */
struct space *space_open(struct symbols *symbols, pid_t pid);

/*
 * Keeps up with the process's user and directories, of which `digest` is the kernel's, so that its
 * source can be read as it would have, after it has gone.
 */
void space_follow(struct space *space, u64 digest);

/* The space of `child`, just forked from `parent`. Cheap: most children exec at once. */
struct space *space_fork(const struct space *parent, pid_t child);

/* Adds what /proc now shows, for when news of mappings was lost. */
void space_reread(struct space *space);

/* Forgets all mappings, as exec does. */
void space_clear(struct space *space);

/* Adds a mapping in place of what it overlaps. The process may have exited since. */
void space_map(struct space *space, const struct mapping *mapping);

void space_free(struct space *space);

/* A GArray of struct placed_module, in the order they were mapped. Valid until `space` changes. */
const GArray *space_modules(struct space *space);

/* The module mapped at `address`, or NULL. */
struct module *space_module_at(struct space *space, u64 address);

/*
 * Appends the physical frames of `stack`, innermost first, to a GArray of struct native_frame.
 * `rule` may be NULL. Returns NULL if the root was reached, else a marker that says why not.
 */
const struct frame *space_unwind(struct space *space, const struct user_stack *stack,
				 const struct unwind_rule *rule, GArray *frames);

/*
 * The frames at one address: inlined calls first, the function that holds them last. Cached.
 * There are none in a wrapper that Go's compiler made.
 */
const struct stack *space_frames(struct space *space, u64 address);

/*
 * Lines `first` to `last` of a source file, as a NULL-terminated vector that ends early where the
 * file does. NULL unless it is a regular file inside the process's root that its user may read.
 * A relative path starts at the process's working directory. It works after the process's exit.
 */
char **space_source_lines(struct space *space, const char *path, u32 first, u32 last);

/* The most that a module's files can give. */
enum module_detail {
	DETAIL_UNREADABLE,
	DETAIL_NO_UNWINDING,
	DETAIL_EXPORTS,
	DETAIL_NAMES,
	DETAIL_LINES,
};

enum module_detail module_detail(struct module *module);

/* Whose code the module is, on the whole. */
enum frame_role module_role(struct module *module);

/* The interned path that the module was first seen under. */
const char *module_path(const struct module *module);

/* The ELF address (for TLS, the offset) and size of a symbol that the module itself defines. */
bool module_symbol(struct module *module, const char *name, u64 *address, u64 *size);

/* The module's file, or NULL if it cannot be read. Valid until the next call into symbols. */
struct Elf *module_elf(struct module *module);

/* Whether Go's linker had a part in the module, whatever its version. */
bool module_is_go(struct module *module);

/* The module's table of Go functions, or NULL. Valid as long as what module_elf() gives. */
const struct go_table *module_go_table(struct module *module);

/* How the Go function at `address` is unwound, or NULL if there is none. */
const struct go_rule *space_go_rule(struct space *space, u64 address);

/* Reads the eight bytes at `address` from a stack's copy, if it holds them. */
bool user_stack_read(const struct user_stack *stack, u64 address, u64 *value);
