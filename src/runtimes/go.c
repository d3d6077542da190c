/* Go: joins a thread's own stack to its goroutine's, and knows the runtime's parked threads. */
#include "runtimes/go.h"

#include "runtimes/go_layout.h"
#include "symbols/go_table.h"

#include <signal.h>
#include <string.h>

G_STATIC_ASSERT(sizeof(struct go_config) <= sizeof(((struct walk_config *)NULL)->data));

/* The first row whose function is anywhere in the stack applies. */
static const struct {
	const char *function, *reason;
} idle_rules[] = {
	{ "runtime.sysmon", "the Go runtime's monitor thread" },
	{ "runtime.templateThread", "the Go runtime's spare thread" },
	{ "os/signal.signal_recv", "Go is waiting for a signal" },
	{ "runtime/pprof.readProfile", "Go's profiler is waiting for samples" },
	{ "runtime.gcBgMarkWorker", "Go's garbage collector" },
	{ "runtime.bgsweep", "Go's garbage collector" },
	{ "runtime.bgscavenge", "Go's garbage collector" },
	{ "runtime.stoplockedm", "the goroutine that owns this thread is parked" },
	{ "runtime.schedule", "no goroutine to run" },
	{ "runtime.stopm", "no goroutine to run" },
};

/* A stack that ends in one of these goes on in the thread's goroutine, if it has one. */
static const char *const switches[] = { "runtime.asmcgocall",
					"runtime.systemstack",
					"runtime.mcall",
					"runtime.morestack",
					"runtime.sigtramp",
					"gogo",
					NULL };

static enum probe_result go_probe(struct program *program)
{
	const GArray *modules = space_modules(program->space);

	for_each_item(struct placed_module, placed, modules) {
		enum probe_result result;
		struct go_config config;

		if (!module_is_go(placed->module))
			continue;
		/* program->module stays unset: the application is in the runtime's file. */
		result = go_layout_read(placed, program->pid, &config);
		memcpy(program->config.data, &config, sizeof(config));
		if (result == PROBE_UNSUPPORTED)
			program_notice(program,
				       "%s was built by an unknown version of Go, so only its "
				       "threads' own stacks are shown; Go 1.19 to 1.26 are known.",
				       module_path(placed->module));
		return result;
	}
	return PROBE_ABSENT;
}

void go_append_stack(struct program *program, const struct user_stack *stack, GArray *native,
		     GPtrArray *frames)
{
	const struct frame *marker = space_unwind(program->space, stack, NULL, native);

	for_each_item(struct native_frame, frame, native)
		stack_append_to(space_frames(program->space, frame->address), frames);
	if (marker)
		g_ptr_array_add(frames, (gpointer)marker);
}

static bool has_function(const GPtrArray *frames, const char *function)
{
	const char *interned = intern(function);

	for_each_pointer(const struct frame, frame, frames)
		if (frame->function == interned)
			return true;
	return false;
}

static const char *idle_reason(const GPtrArray *frames)
{
	for (u32 i = 0; i < G_N_ELEMENTS(idle_rules); i++)
		if (has_function(frames, idle_rules[i].function))
			return idle_rules[i].reason;
	return NULL;
}

/* How the function that the thread's own stack ends in is left, if it is Go's. */
static const struct go_rule *last_rule(struct program *program, const struct weaving *weaving)
{
	if (!weaving->native_count)
		return NULL;
	return space_go_rule(program->space, weaving->native[weaving->native_count - 1].address);
}

static const char *last_function(const GPtrArray *frames)
{
	return frames->len ? ((const struct frame *)frames->pdata[frames->len - 1])->function
			   : NULL;
}

/* The kernel put the interrupted registers just above the handler's return address. */
static bool interrupted_registers(struct program *program, const struct weaving *weaving,
				  struct registers *registers)
{
	const struct named_frame *handler = &weaving->native[weaving->native_count - 1];
	const struct user_stack *stack = &weaving->capture->stack;
	const struct go_rule *rule = last_rule(program, weaving);
	struct sigcontext context;
	u64 at;

	if (!rule)
		return false;
	at = handler->sp + rule->frame_size + sizeof(u64) + offsetof(ucontext_t, uc_mcontext) -
	     stack->address;
	if (at > stack->size || sizeof(context) > stack->size - at)
		return false;
	memcpy(&context, stack->bytes + at, sizeof(context));
	*registers = (struct registers){ .value = { [REG_SP] = context.rsp,
						    [REG_BP] = context.rbp,
						    [REG_12] = context.r12,
						    [REG_IP] = context.rip } };
	return true;
}

/* The goroutine's stack as the walker copied it, if it has and if that holds the top frame. */
static bool goroutine_stack(struct program *program, const struct weaving *weaving, bool in_handler,
			    struct user_stack *stack)
{
	const struct walk_result *walk = weaving->capture->walk;
	struct registers interrupted;

	if (!walk || !walk->count)
		return false;
	*stack = (struct user_stack){
		.registers = go_registers_at(
			(struct go_position){ walk->notes[GO_SAVED_SP], walk->notes[GO_SAVED_PC] }),
		.address = walk->notes[GO_COPY_START],
		.bytes = (const u8 *)walk->frames,
		.size = MIN(walk->count, WALK_MAX_FRAMES) * sizeof(struct walk_frame),
		.cut = walk->status != WALK_DONE,
	};
	if (in_handler) {
		if (!interrupted_registers(program, weaving, &interrupted))
			return false;
		/* Otherwise it struck on the system stack, and the saved position holds. */
		if (interrupted.value[REG_SP] - stack->address < stack->size)
			stack->registers = interrupted;
	}
	return stack->registers.value[REG_SP] - stack->address < stack->size;
}

static bool ends_in_switch(const GPtrArray *frames)
{
	return last_function(frames) && g_strv_contains(switches, last_function(frames));
}

/* Appends what lies beyond the thread's own frames: the goroutine's, a marker, or both. */
static void append_callers(struct program *program, const struct weaving *weaving,
			   GPtrArray *frames)
{
	g_autoptr(GArray) native = g_array_new(FALSE, FALSE, sizeof(struct native_frame));
	const struct walk_result *walk = weaving->capture->walk;
	const struct go_rule *rule = last_rule(program, weaving);
	bool in_handler = !g_strcmp0(last_function(frames), "runtime.sigtramp");
	bool switched = rule && rule->where != GO_RETURN_ABOVE_FRAME;
	/* A thread that C started reaches a root of its own, and is not joined. */
	bool lost_in_c = !rule && weaving->native_end;
	struct user_stack stack;

	if ((switched || lost_in_c) && goroutine_stack(program, weaving, in_handler, &stack)) {
		if (lost_in_c)
			g_ptr_array_add(frames, (gpointer)weaving->native_end);
		go_append_stack(program, &stack, native, frames);
	} else if (weaving->native_end && !ends_in_switch(frames)) {
		g_ptr_array_add(frames, (gpointer)weaving->native_end);
	}
	if (ends_in_switch(frames) && (!walk || walk->notes[GO_STACK_HIGH]))
		g_ptr_array_add(frames, (gpointer)frame_marker("[goroutine not read]"));
}

static struct runtime_hint go_weave(struct program *program, const struct weaving *weaving,
				    GPtrArray *frames)
{
	struct runtime_hint hint = { 0 };

	for (u32 i = 0; i < weaving->native_count; i++)
		program_append_native(program, &weaving->native[i], frames);
	hint.idle = idle_reason(frames);
	if (hint.idle)
		return hint;
	append_callers(program, weaving, frames);
	hint.idle = idle_reason(frames);
	if (!hint.idle && weaving->capture->futex && has_function(frames, "runtime.lock2"))
		hint.lock = "a lock of the Go runtime";
	return hint;
}

const struct runtime go_runtime = { .probe = go_probe, .weave = go_weave };
