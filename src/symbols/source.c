/* Lines of the target's source files. */
#include "symbols/space.h"

#include <string.h>
#include <unistd.h>

#define MAX_SOURCE_BYTES (8 << 20)
#define MAX_LINE_BYTES 1000

static char **split_lines(const char *text, const char *end, u32 first, u32 last)
{
	GPtrArray *lines = g_ptr_array_new();

	for (u32 number = 1; text < end && number <= last; number++) {
		const char *newline = memchr(text, '\n', end - text);
		size_t length = (newline ? newline : end) - text;
		size_t shown = length && text[length - 1] == '\r' ? length - 1 : length;

		if (number >= first)
			g_ptr_array_add(lines, g_strndup(text, MIN(shown, MAX_LINE_BYTES)));
		text = newline ? newline + 1 : end;
	}
	g_ptr_array_add(lines, NULL);
	return (char **)g_ptr_array_free(lines, false);
}

char **space_source_lines(struct space *space, const char *path, u32 first, u32 last)
{
	g_autofree char *text = NULL;
	struct stat status;
	ssize_t size;
	int fd;

	viewpoint_refresh(&space->viewpoint);
	fd = viewpoint_open(&space->viewpoint, path, &status);
	if (fd < 0)
		return NULL;
	/* Files in /proc claim to be empty, which keeps our own /proc/self out of reports. */
	size = MIN(status.st_size, MAX_SOURCE_BYTES);
	text = g_malloc(size + 1);
	size = read(fd, text, size);
	close(fd);
	return size < 0 ? NULL : split_lines(text, text + size, first, last);
}
