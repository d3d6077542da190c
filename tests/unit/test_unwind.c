/* Walks of this program's own stack, and of stacks made up for the purpose. */
#include "common/memory.h"
#include "symbols/module.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline, disable_tail_calls))
#define GENERATED_CODE UINT64_C(0x10000)
#define MADE_UP_STACK UINT64_C(0x20000)

static struct symbols *symbols;
static struct space *space;
static u8 copy[1 << 20];
static struct user_stack taken;

static OWN_FRAME __attribute__((no_sanitize("address"))) void take_stack(void)
{
	static const int numbers[REGISTER_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,	 REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};
	static ucontext_t context;

	getcontext(&context);
	taken = (struct user_stack){ .address = context.uc_mcontext.gregs[REG_RSP], .bytes = copy };
	for (int i = 0; i < REGISTER_COUNT; i++)
		taken.registers.value[i] = context.uc_mcontext.gregs[numbers[i]];
	while (taken.size < sizeof(copy) &&
	       memory_read(getpid(), taken.address + taken.size, copy + taken.size, 16))
		taken.size += 16;
}

/* The walk as "inner outer ... end", where the end is a marker or "[root]". */
static char *walk(const struct user_stack *stack, const struct unwind_rule *rule)
{
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct native_frame));
	const struct frame *end = space_unwind(space, stack, rule, frames);
	GString *text = g_string_new(NULL);

	for_each_item(struct native_frame, frame, frames) {
		const struct stack *named = space_frames(space, frame->address);

		for (u32 i = 0; i < named->depth; i++)
			g_string_append_printf(text, "%s ", frame_name(named->frames[i]));
	}
	return g_string_free(g_string_append(text, end ? end->function : "[root]"), false);
}

static void assert_walk(const struct user_stack *stack, const char *pattern)
{
	g_autofree char *text = walk(stack, NULL);

	if (!g_regex_match_simple(pattern, text, G_REGEX_ANCHORED, 0))
		g_error("\"%s\" does not match \"%s\"", text, pattern);
}

static int compare_and_take(const void *left G_GNUC_UNUSED, const void *right G_GNUC_UNUSED)
{
	take_stack();
	return 0;
}

static OWN_FRAME void test_through_libc(void)
{
	int numbers[] = { 1, 2 };

	qsort(numbers, G_N_ELEMENTS(numbers), sizeof(int), compare_and_take);
	assert_walk(&taken, "take_stack compare_and_take .*qsort.* test_through_libc .* main "
			    ".* _start \\[root]");
}

static u32 inner_line, outer_line;

static inline __attribute__((always_inline)) void inlined_taker(void)
{
	take_stack(), inner_line = __LINE__;
}

static OWN_FRAME void test_inlined_lines(void)
{
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct native_frame));
	const struct stack *named;

	inlined_taker(), outer_line = __LINE__;
	g_assert_null(space_unwind(space, &taken, NULL, frames));
	named = space_frames(space, g_array_index(frames, struct native_frame, 1).address);
	g_assert_cmpuint(named->depth, ==, 2);
	g_assert_cmpstr(named->frames[0]->function, ==, "inlined_taker");
	g_assert_cmpuint(named->frames[0]->line, ==, inner_line);
	g_assert_true(named->frames[0]->inlined);
	g_assert_cmpstr(named->frames[1]->function, ==, __func__);
	g_assert_cmpuint(named->frames[1]->line, ==, outer_line);
	g_assert_false(named->frames[1]->inlined);
	g_assert_true(g_str_has_suffix(named->frames[1]->file, "/" __FILE__));
	g_assert_cmpint(named->frames[1]->role, ==, ROLE_APPLICATION);
}

/* The byte before this function's first belongs to another, so an off-by-one shows. */
static __attribute__((naked)) void trap_at_once(void)
{
	__asm__("ud2; ret");
}

static OWN_FRAME void on_trap(int number G_GNUC_UNUSED, siginfo_t *info G_GNUC_UNUSED,
			      void *context)
{
	take_stack();
	((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += 2;
}

static OWN_FRAME void test_signal_frame(void)
{
	sigaction(SIGILL, &(struct sigaction){ .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO },
		  NULL);
	trap_at_once();
	signal(SIGILL, SIG_DFL);
	assert_walk(&taken, "take_stack on_trap \\S+ trap_at_once test_signal_frame .*\\[root]");
}

static OWN_FRAME void *thread_main(void *unused)
{
	take_stack();
	return unused;
}

static void test_thread_root(void)
{
	pthread_t thread;

	g_assert_cmpint(pthread_create(&thread, NULL, thread_main, NULL), ==, 0);
	pthread_join(thread, NULL);
	assert_walk(&taken, "take_stack thread_main .*\\[root]");
}

static OWN_FRAME void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		take_stack();
}

static OWN_FRAME void test_depth(void)
{
	recurse(1100);
	assert_walk(&taken, "take_stack (recurse ){1100}test_depth .*\\[root]");
	recurse(5000);
	assert_walk(&taken, "take_stack (recurse )++\\[stack cut]");
}

static void test_missing_bytes(void)
{
	recurse(100);
	taken.size = 256;
	assert_walk(&taken, "take_stack (recurse )+\\[unreadable stack]");
	taken.cut = true;
	assert_walk(&taken, "take_stack (recurse )+\\[stack cut]");
	recurse(100);
	memset(copy + 256, 0, PAGE_BYTES);
	assert_walk(&taken, "take_stack (recurse )+\\[unreadable stack]");
}

static struct user_stack made_up(u64 ip, const u64 *words, size_t size)
{
	return (struct user_stack){
		.registers.value = { [REG_IP] = ip,
				     [REG_SP] = MADE_UP_STACK,
				     [REG_BP] = MADE_UP_STACK },
		.address = MADE_UP_STACK,
		.bytes = (const u8 *)words,
		.size = size,
	};
}

static void test_self_referring_chain(void)
{
	const u64 words[] = { MADE_UP_STACK, GENERATED_CODE + 8 };
	struct user_stack stack = made_up(GENERATED_CODE, words, sizeof(words));

	assert_walk(&stack, "(\\[generated code] ){2}\\[no unwind information]");
}

static bool return_to_main(void *address, const struct user_stack *stack G_GNUC_UNUSED,
			   struct registers *registers)
{
	registers->value[REG_IP] = (uintptr_t)address + 1;
	registers->value[REG_SP] += 64;
	return true;
}

int main(int argc, char **argv);

static void test_callers_rule_precedes_frame_pointer(void)
{
	const u64 words[] = { 0, (uintptr_t)recurse + 1 };
	struct user_stack stack = made_up(GENERATED_CODE, words, sizeof(words));
	g_autofree char *text = walk(&stack, &(struct unwind_rule){ return_to_main, main });

	g_assert_cmpstr(text, ==, "[generated code] main [unreadable stack]");
	assert_walk(&stack, "\\[generated code] recurse ");
}

/* Functions without unwind tables. Each label is a return address, or follows a system call. */
extern const char in_saver[], in_stub[], in_dead_end[];
__asm__(".text\n"
	"	call *%rax\n"
	"in_saver: pop %rdx; pop %rcx\n"
	"	movabs $0xc3c3c3c3c3c3c3c3, %rax\n"
	"	test %eax, %eax; jz 1f; ud2\n"
	"1:	push %rbx; pop %rbx\n"
	"	add $8, %rsp; pop %rbx; pop %r12; ret\n"
	"	syscall\n"
	"in_stub: ret\n"
	"	call *%rax\n"
	"in_dead_end: push %rbx; call *%rax; pop %rbx; ret\n"
	"	.fill 32, 1, 0xcc\n");

static const struct cfi_rule *derived_rule(const char *label, bool after_call)
{
	const struct placed_module *program =
		&g_array_index(space_modules(space), struct placed_module, 0);

	g_assert_true(space_module_at(space, (uintptr_t)label) == program->module);
	return module_derived_rule(program->module, (uintptr_t)label - program->bias, after_call);
}

static void test_derived_rules(void)
{
	const u64 words[] = { 100, 101, 102, 103, 104, 105 };
	struct user_stack stack = made_up(0, words, sizeof(words));
	struct registers caller = stack.registers;

	g_assert_cmpint(cfi_rule_step(derived_rule(in_saver, true), &stack, &caller), ==,
			STEP_CALLER);
	g_assert_cmpuint(caller.value[REG_BX], ==, 103);
	g_assert_cmpuint(caller.value[REG_12], ==, 104);
	g_assert_cmpuint(caller.value[REG_IP], ==, 105);
	g_assert_cmpuint(caller.value[REG_SP], ==, MADE_UP_STACK + sizeof(words));

	caller = stack.registers;
	g_assert_cmpint(cfi_rule_step(derived_rule(in_stub, false), &stack, &caller), ==,
			STEP_CALLER);
	g_assert_cmpuint(caller.value[REG_IP], ==, 100);

	g_assert_null(derived_rule(in_dead_end, true));
}

int main(int argc, char **argv)
{
	int status;

	g_test_init(&argc, &argv, NULL);
	symbols = symbols_new();
	space = space_open(symbols, getpid());
	space_map(space, &(struct mapping){ .start = GENERATED_CODE,
					    .end = GENERATED_CODE + PAGE_BYTES,
					    .path = "//anon" });
	g_test_add_func("/unwind/through-libc", test_through_libc);
	g_test_add_func("/unwind/inlined-lines", test_inlined_lines);
	g_test_add_func("/unwind/signal-frame", test_signal_frame);
	g_test_add_func("/unwind/thread-root", test_thread_root);
	g_test_add_func("/unwind/depth", test_depth);
	g_test_add_func("/unwind/missing-bytes", test_missing_bytes);
	g_test_add_func("/unwind/self-referring-chain", test_self_referring_chain);
	g_test_add_func("/unwind/callers-rule", test_callers_rule_precedes_frame_pointer);
	g_test_add_func("/unwind/derived-rules", test_derived_rules);
	status = g_test_run();
	space_free(space);
	symbols_free(symbols);
	return status;
}
