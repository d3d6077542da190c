/* offcpu report: watch for a while, or read a recording, and print the diagnosis. */
#include <stdlib.h>

#include "cli/input.h"
#include "cli/result.h"
#include "cli/session.h"

#define DEFAULT_DURATION_NS (10 * NS_PER_S)

static int run_on_recording(struct options *options)
{
	struct selection selection;
	struct profile *profile = input_load(options->input, options, &selection);
	struct output_file file;

	if (!profile || result_open(&file, options->output, options->format) ||
	    result_write(&file, options, profile, &selection))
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
	if (result_open(&file, options->output, options->format))
		return EXIT_FAILURE;
	session = session_open(capture);
	if (!session) {
		output_file_discard(&file);
		return EXIT_FAILURE;
	}
	session_run(session, NULL, NULL);
	selection = selection_whole(session_profile(session));
	if (result_write(&file, options, session_profile(session), &selection))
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
	.groups = OPTIONS_TARGET | OPTIONS_TUNING | OPTIONS_OUTPUT | OPTIONS_REPORT | OPTIONS_INPUT,
	.run = run,
};
