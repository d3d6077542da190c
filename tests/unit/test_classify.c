/* The classifier on kernels that these machines do not have. */
#include "classify/classify.h"

static enum wait_class class_outside_a_call(const char *kernel_function)
{
	const struct frame *frame = frame_intern(&(struct frame){
		.function = kernel_function, .kind = FRAME_KERNEL, .role = ROLE_RUNTIME });
	struct process process = { .name = intern("program") };
	struct thread thread = { .process = &process };
	struct wait_record record = { .header.kind = RECORD_WAIT, .syscall = -1 };
	struct classify_memory memory = { 0 };
	struct cause cause;

	classify_blocked(&(struct wait){ &thread, &record, stack_intern(&frame, 1) }, &memory,
			 &cause);
	return cause.class;
}

static void test_fault_without_kernel_names(void)
{
	g_assert_cmpint(class_outside_a_call("[kernel]"), ==, CLASS_MEMORY);
	g_assert_cmpint(class_outside_a_call("handle_mm_fault"), ==, CLASS_MEMORY);
	g_assert_cmpint(class_outside_a_call("task_work_run"), ==, CLASS_OTHER);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/classify/fault-without-kernel-names", test_fault_without_kernel_names);
	return g_test_run();
}
