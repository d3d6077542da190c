/* What all processes share: the files. */
#include "symbols/space.h"

struct symbols {
	struct files *files;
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
	g_free(symbols);
}

struct space *space_open(struct symbols *symbols, pid_t pid)
{
	return space_read(symbols->files, pid);
}
