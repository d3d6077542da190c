#include "cli/result.h"

#include <unistd.h>

#include "common/message.h"

int result_open(struct output_file *file, const char *path, const struct format *format)
{
	int error = output_file_open(file, path);

	if (!error && format->binary && isatty(fileno(file->stream)))
		usage_error("%s is binary, and the output is a terminal; redirect it, or use "
			    "`offcpu report -o FILE`",
			    format->name);
	return error;
}

int result_write(struct output_file *file, const struct options *options,
		 const struct profile *profile, const struct selection *selection)
{
	struct analysis *analysis = analysis_new(profile, selection);
	struct output_options style = options->style;

	/* A text report on the screen shows them itself. */
	if (options->format != formats || !isatty(fileno(file->stream)))
		for_each_pointer(char, notice, analysis->notices)
			tell("%s", notice);
	style.colour = output_wants_colour(file);
	options->format->write(file->stream, analysis, &style);
	return output_file_commit(file);
}
