/*
 * A thread can be preempted anywhere. This steps a child that reads the clock, through the vDSO,
 * signal handlers and Go's own preemption, and takes its stack at every instruction.
 */
#include "common/memory.h"
#include "go_build.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#define STEPS 30000
/* Long enough for the runtime to want the goroutine preempted. */
#define TIME_SLICE_US 50000

/* Each must be seen with the goroutine's callers. */
static const char *const places[] = { "[vdso]", "runtime.sighandler", "runtime.asyncPreempt" };

struct tally {
	u32 whole, without_goroutine, marked;
	u32 steps_in_loop, steps_in_vdso;
	u32 whole_in[G_N_ELEMENTS(places)];
};

static bool has(const GPtrArray *frames, const char *name)
{
	for_each_pointer(const struct frame, frame, frames)
		if (!g_strcmp0(frame->function, name) || !g_strcmp0(frame->module, name))
			return true;
	return false;
}

static char *describe(const GPtrArray *frames)
{
	GString *text = g_string_new(NULL);

	for_each_pointer(const struct frame, frame, frames)
		g_string_append_printf(text, "%s:%u ", frame_name(frame), frame->line);
	return g_string_free(text, FALSE);
}

static void judge(const GPtrArray *frames, struct runtime_hint hint, struct tally *tally)
{
	const struct frame *last = frames->pdata[frames->len - 1];
	g_autofree char *text = describe(frames);

	if (has(frames, "main.spin") && has(frames, "main.readClock") &&
	    !g_strcmp0(last->function, "runtime.goexit") && !hint.idle) {
		tally->whole++;
		for (u32 i = 0; i < G_N_ELEMENTS(places); i++)
			tally->whole_in[i] += has(frames, places[i]);
	} else if (last->role == ROLE_MARKER) {
		g_test_message("marked: %s", text);
		tally->marked++;
	} else if (!has(frames, "main.main") && (hint.idle || has(frames, "runtime.goschedImpl"))) {
		tally->without_goroutine++;
	} else {
		g_test_message("wrong: %s", text);
		g_test_fail();
	}
}

/* The runtime's own signals are dropped, since at this pace they would leave time for no more. */
static bool is_time_to_signal(const GPtrArray *frames, struct tally *tally)
{
	const struct frame *top = frames->pdata[0];

	if (!has(frames, "main.spin"))
		return false;
	if (!g_strcmp0(top->module, "[vdso]"))
		return ++tally->steps_in_vdso % 101 == 0;
	return !g_strcmp0(top->function, "main.spin") && ++tally->steps_in_loop % 1009 == 0;
}

/* Returns whether to send a signal now. */
static bool take_stack(struct program *program, pid_t pid, struct tally *tally)
{
	static u8 bytes[16384];
	g_autoptr(GPtrArray) frames = g_ptr_array_new();
	struct thread_capture capture = { .tid = pid };
	struct user_regs_struct now;
	struct iovec piece;

	g_assert_no_errno(ptrace(PTRACE_GETREGS, pid, NULL, &now));
	capture.stack.registers = (struct registers){
		.value = { [REG_SP] = now.rsp,
			   [REG_BP] = now.rbp,
			   [REG_IP] = now.rip,
			   [REG_12] = now.r12 },
		.thread_pointer = now.fs_base,
	};
	capture.walk = program_walk(program, pid, &capture.stack.registers);
	capture.stack.address = now.rsp - 128;
	capture.stack.size = MIN(capture.walk->stack_end - capture.stack.address, sizeof(bytes));
	capture.stack.bytes = bytes;
	piece = memory_piece(capture.stack.address, capture.stack.size);
	memory_gather(pid, &piece, 1, bytes);
	judge(frames, program_stack(program, &capture, frames), tally);
	return is_time_to_signal(frames, tally);
}

static void step_through(pid_t pid, struct tally *tally)
{
	struct symbols *symbols = symbols_new();
	struct space *space = space_open(symbols, pid);
	struct program *program = program_new(&quiet_sink, space, pid);
	int status;

	program_probe(program);
	g_assert_no_errno(ptrace(PTRACE_SEIZE, pid, NULL, NULL));
	g_assert_no_errno(ptrace(PTRACE_INTERRUPT, pid, NULL, NULL));
	for (u32 step = 1; step <= STEPS; step++) {
		long signal = 0;

		g_assert_cmpint(waitpid(pid, &status, __WALL), ==, pid);
		g_assert_true(WIFSTOPPED(status));
		if (take_stack(program, pid, tally)) {
			g_usleep(TIME_SLICE_US);
			signal = SIGURG;
		}
		g_assert_no_errno(ptrace(PTRACE_SINGLESTEP, pid, NULL, signal));
	}
	program_free(program);
	space_free(space);
	symbols_free(symbols);
}

static void test_every_instruction(gconstpointer flags)
{
	char *words[] = { NULL, "clock", NULL }, ready[4096];
	struct tally tally = { 0 };
	struct go_build built;
	int output;
	GPid pid;

	if (!go_build_workload("waits.go", flags, &built))
		return;
	words[0] = built.program;
	g_assert_true(g_spawn_async_with_pipes(NULL, words, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL,
					       NULL, &pid, NULL, &output, NULL, NULL));
	g_assert_cmpint(read(output, ready, sizeof(ready)), >, 0);
	g_usleep(50000);
	step_through(pid, &tally);
	kill(pid, SIGKILL);
	while (waitpid(pid, NULL, __WALL) == pid)
		;
	close(output);
	go_build_clear(&built);

	g_test_message("%u whole, %u without a goroutine, %u marked", tally.whole,
		       tally.without_goroutine, tally.marked);
	g_assert_cmpuint(tally.marked, <, STEPS / 25);
	for (u32 i = 0; i < G_N_ELEMENTS(places); i++)
		g_assert_cmpuint(tally.whole_in[i], >, 0);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_data_func("/go_stepping/slow/plain", "", test_every_instruction);
	g_test_add_data_func("/go_stepping/slow/external", "-ldflags=-linkmode=external",
			     test_every_instruction);
	return g_test_run();
}
