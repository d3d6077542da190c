#include "common/message.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/text.h"

G_GNUC_PRINTF(1, 0) static void print_line(const char *format, va_list arguments)
{
	g_autofree char *raw = g_strdup_vprintf(format, arguments);
	g_autofree char *line = text_printable(raw);

	fprintf(stderr, "offcpu: %s\n", line);
}

int fail(int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_line(format, arguments);
	va_end(arguments);
	return -abs(error);
}

void tell(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_line(format, arguments);
	va_end(arguments);
}

void usage_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_line(format, arguments);
	va_end(arguments);
	exit(EXIT_USAGE);
}
