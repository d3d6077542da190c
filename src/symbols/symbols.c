/* What all processes share: the files and the kernel. */
#include "symbols/kernel.h"
#include "symbols/space.h"

struct symbols {
	struct files *files;
	struct kernel_names *kernel;
};

struct symbols *symbols_new(void)
{
	struct symbols *symbols = g_new0(struct symbols, 1);

	symbols->files = files_new();
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	files_free(symbols->files);
	kernel_names_free(symbols->kernel);
	g_free(symbols);
}

static struct kernel_names *kernel_of(struct symbols *symbols)
{
	if (g_once_init_enter(&symbols->kernel))
		g_once_init_leave(&symbols->kernel, kernel_names_read("/proc/kallsyms"));
	return symbols->kernel;
}

bool symbols_has_kernel(struct symbols *symbols)
{
	return kernel_names_known(kernel_of(symbols));
}

const struct frame *symbols_kernel_frame(struct symbols *symbols, u64 address)
{
	return kernel_names_frame(kernel_of(symbols), address);
}

struct space *space_open(struct symbols *symbols, pid_t pid)
{
	return space_read(symbols->files, pid);
}
