/* offcpu report: watch for a while, or read a recording, and print the diagnosis. */
#include "cli/report.h"

#include <stdlib.h>
#include <unistd.h>

#include "cli/input.h"
#include "cli/output_file.h"
#include "cli/session.h"
#include "common/message.h"

#define DEFAULT_DURATION_NS (10 * NS_PER_S)

int write_report(struct output_file *file, struct options *options, const struct profile *profile,
		 const struct selection *selection)
{
	struct analysis *analysis = analysis_new(profile, selection);

	/* A text report on the screen shows them itself. */
	if (options->format != formats || !isatty(fileno(file->stream)))
		for_each_pointer(char, notice, analysis->notices)
			tell("%s", notice);
	options->style.colour = output_wants_colour(file);
	options->format->write(file->stream, analysis, &options->style);
	return output_file_commit(file);
}

static int open_report(struct output_file *file, const struct options *options)
{
	int error = output_file_open(file, options->output);

	if (!error && options->format->binary && isatty(fileno(file->stream)))
		usage_error("%s is binary, and the output is a terminal; name a file with -o",
			    options->format->name);
	return error;
}

static int run_on_recording(struct options *options)
{
	struct selection selection;
	struct profile *profile = input_load(options->input, options, &selection);
	struct output_file file;

	if (!profile || open_report(&file, options) ||
	    write_report(&file, options, profile, &selection))
		return EXIT_FAILURE;
	return EXIT_SUCCESS;
}

static int run(struct options *options)
{
	struct capture_options *capture = &options->capture;
	struct selection selection;
	struct output_file file;
	struct session *session;

	if (options->input)
		return run_on_recording(options);
	options_need_target(options);
	if (!capture->duration_ns && capture->target.kind != TARGET_COMMAND)
		capture->duration_ns = DEFAULT_DURATION_NS;
	if (open_report(&file, options))
		return EXIT_FAILURE;
	session = session_open(capture);
	if (!session) {
		output_file_discard(&file);
		return EXIT_FAILURE;
	}
	session_run(session, NULL, NULL);
	selection = selection_whole(session_profile(session));
	if (write_report(&file, options, session_profile(session), &selection))
		return EXIT_FAILURE;
	return session_status(session);
}

const struct command report_command = {
	.name = "report",
	.usage = "[OPTION...] TARGET | -i FILE | -- COMMAND [ARG...]",
	.summary = "Watch for 10 s, or a command to its end, and say why it waits",
	.examples = "  sudo offcpu report -p 4312\n"
		    "  sudo offcpu report -n nginx -d 30s --show-idle\n"
		    "  sudo offcpu report -o slow.json -- python3 job.py\n"
		    "  offcpu report -i slow.offcpu --from 2m --to 2m30s\n",
	.groups = OPTIONS_TARGET | OPTIONS_OUTPUT | OPTIONS_REPORT | OPTIONS_INPUT,
	.run = run,
};
