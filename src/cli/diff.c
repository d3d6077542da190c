/* offcpu diff: what changed between two recordings. */
#include "output/diff.h"

#include <stdlib.h>

#include "cli/input.h"
#include "cli/output_file.h"
#include "common/message.h"

static struct analysis *analyse(const char *path, const struct options *options)
{
	struct selection selection;
	struct profile *profile = input_load(path, options, &selection);

	return profile ? analysis_new(profile, &selection) : NULL;
}

static int judge(const struct difference *difference, const double *limit)
{
	const struct change *worst = difference_worst(difference);
	g_autofree char *phrase = NULL;

	if (!limit || worst->regression <= *limit)
		return EXIT_SUCCESS;
	phrase = regression_phrase(difference, worst);
	tell("%s That is %.0f%% worse, and --fail-over allows %g%%.", phrase,
	     100 * worst->regression, 100 * *limit);
	return EXIT_FAILURE;
}

static int run(struct options *options)
{
	const double *limit = options->gated ? &options->fail_over : NULL;
	format_writer *write = options->format->write;
	struct analysis *before, *after;
	struct difference *difference;
	struct output_file file;

	if (write != text_write && write != json_write)
		usage_error("a diff cannot be written as %s; use --format text or json",
			    options->format->name);
	before = analyse(options->operands[0], options);
	after = before ? analyse(options->operands[1], options) : NULL;
	if (!after || output_file_open(&file, options->output))
		return EXIT_FAILURE;
	difference = difference_new(before, after);
	if (write == json_write)
		diff_json_write(file.stream, difference, limit);
	else
		diff_text_write(file.stream, difference, output_wants_colour(&file));
	return output_file_commit(&file) ? EXIT_FAILURE : judge(difference, limit);
}

const struct command diff_command = {
	.name = "diff",
	.summary = "Say which waits went, came, grew or shrank between two recordings",
	.usage = "[OPTION...] BEFORE AFTER",
	.examples = "  offcpu diff slow.offcpu mended.offcpu\n"
		    "  offcpu diff baseline.offcpu candidate.offcpu --fail-over 20\n",
	.groups = OPTIONS_OUTPUT | OPTIONS_DIFF,
	.operand_count = 2,
	.run = run,
};
