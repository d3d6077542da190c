/*
 * Takes the stacks of a real program, FUZZ_COMMAND, which prints a line and then blocks. The input
 * lists lies: which reads of its memory fail or give something else. So every run starts deep
 * inside the runtime's structures, where random bytes would never lead.
 */
#include "common/memory.h"
#include "fuzz.h"
#include "runtimes/runtimes.h"

#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define STACK_BYTES 16384

enum lie_kind {
	LIE_FAILS,
	LIE_BYTE,
	LIE_WORD,
	LIE_CYCLE, /* a word points at, or just before, what was read */
	LIE_KINDS
};

struct lie {
	u16 read, offset;
	u8 kind, lasts; /* for that many more reads */
	int16_t value;
};

static GArray *lies, *threads;
static u32 reads;
static struct space *space;
static GPid child;

static bool tell_lie(const struct lie *lie, u64 address, u8 *to, size_t size)
{
	u64 word = lie->kind % LIE_KINDS == LIE_CYCLE ? address - (lie->value & 0xf8)
						      : (u64)(s64)lie->value;
	size_t at = lie->offset % size, word_at = at & -sizeof(word);

	if (lie->kind % LIE_KINDS == LIE_BYTE)
		to[at] = lie->value;
	else
		memcpy(to + word_at, &word, MIN(sizeof(word), size - word_at));
	return lie->kind % LIE_KINDS != LIE_FAILS;
}

/* These two take the place of src/common/memory.c. */
bool memory_read(pid_t pid, u64 address, void *to, size_t size)
{
	struct iovec here = { to, size }, there = memory_piece(address, size);
	bool whole = process_vm_readv(pid, &here, 1, &there, 1, 0) == (ssize_t)size;

	for_each_item(const struct lie, lie, lies)
		if (size && reads - lie->read <= lie->lasts)
			whole &= tell_lie(lie, address, to, size);
	reads++;
	return whole;
}

void memory_gather(pid_t pid, const struct iovec *pieces, size_t count, void *to)
{
	for (u8 *at = to; count--; at += pieces++->iov_len) {
		memset(at, 0, pieces->iov_len);
		memory_read(pid, (uintptr_t)pieces->iov_base, at, pieces->iov_len);
	}
}

static void ignore_config(G_GNUC_UNUSED void *context, G_GNUC_UNUSED pid_t pid,
			  G_GNUC_UNUSED const struct walk_config *config)
{
}

static void ignore_notice(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const char *text)
{
}

/* Returns how many frames were a language's. */
static u32 take_stacks(void)
{
	static const struct program_sink sink = { ignore_config, ignore_notice, NULL };
	static u8 bytes[STACK_BYTES];
	struct program *program = program_new(&sink, space, child);
	g_autoptr(GPtrArray) frames = g_ptr_array_new();
	u32 count = 0;

	reads = 0;
	program_probe(program);
	for_each_item(struct thread_capture, thread, threads) {
		struct iovec piece = memory_piece(thread->stack.address, sizeof(bytes));

		memory_gather(child, &piece, 1, bytes);
		thread->stack.bytes = bytes;
		thread->stack.size = sizeof(bytes);
		thread->walk = program_walk(program, thread->tid, &thread->stack.registers);
		program_stack(program, thread, frames);
	}
	for_each_pointer(const struct frame, frame, frames)
		count += frame->kind != FRAME_NATIVE;
	program_free(program);
	return count;
}

/* It stays stopped, and is killed when we end. */
static void stop_thread(pid_t tid)
{
	struct thread_capture thread = { .tid = tid };
	struct user_regs_struct now;

	g_assert_no_errno(ptrace(PTRACE_SEIZE, tid, NULL, PTRACE_O_EXITKILL));
	g_assert_no_errno(ptrace(PTRACE_INTERRUPT, tid, NULL, NULL));
	g_assert_no_errno(waitpid(tid, NULL, __WALL));
	g_assert_no_errno(ptrace(PTRACE_GETREGS, tid, NULL, &now));
	thread.stack.address = now.rsp;
	thread.stack.registers = (struct registers){
		.value = { [REG_SP] = now.rsp, [REG_BP] = now.rbp, [REG_IP] = now.rip },
		.thread_pointer = now.fs_base,
	};
	g_array_append_val(threads, thread);
}

int LLVMFuzzerInitialize(G_GNUC_UNUSED int *argc, G_GNUC_UNUSED char ***argv)
{
	g_autofree char *path = NULL;
	g_autoptr(GDir) tasks = NULL;
	g_auto(GStrv) words = NULL;
	int input, output;
	char ready;

	lies = g_array_new(false, false, sizeof(struct lie));
	threads = g_array_new(false, false, sizeof(struct thread_capture));
	g_assert_true(g_shell_parse_argv(getenv("FUZZ_COMMAND"), NULL, &words, NULL));
	g_assert_true(g_spawn_async_with_pipes(NULL, words, NULL,
					       G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH,
					       NULL, NULL, &child, &input, &output, NULL, NULL));
	g_assert_cmpint(read(output, &ready, 1), ==, 1);
	g_usleep(200 * G_TIME_SPAN_MILLISECOND);
	path = g_strdup_printf("/proc/%d/task", child);
	tasks = g_dir_open(path, 0, NULL);
	for (const char *name; (name = g_dir_read_name(tasks));)
		stop_thread(atoi(name));
	space = space_open(symbols_new(), child);
	g_assert_cmpuint(take_stacks(), >, 2);
	return 0;
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	g_array_set_size(lies, 0);
	g_array_append_vals(lies, bytes, size / sizeof(struct lie));
	take_stacks();
	return 0;
}
