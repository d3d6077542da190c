/* offcpu top: a session or a recording, on the screen. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/command_output.h"
#include "cli/options.h"
#include "cli/session.h"
#include "common/message.h"
#include "tui/terminal.h"
#include "tui/tui.h"

static void browse(struct tui *tui)
{
	terminal_catch_signals();
	while (tui_update(tui))
		terminal_wait(-1);
}

/* Returns whether the user is still there when the window closes. */
static bool follow(struct session *session, struct tui *tui)
{
	while (tui_update(tui)) {
		enum session_event event = session_step(session, STDIN_FILENO);

		if (event == SESSION_OVER)
			return !session_was_interrupted(session);
		if (event == SESSION_SLICE)
			tui_advance(tui);
	}
	return false;
}

static const char *describe_end(const struct session *session,
				const struct capture_options *capture)
{
	const struct profile *profile = session_profile(session);

	if (capture->duration_ns &&
	    profile_slice_start(profile, profile->slices->len) >= capture->duration_ns)
		return "time is up";
	return "target exited";
}

static int watch(struct capture_options *capture)
{
	struct tui_services services = { 0 };
	struct session *session;
	struct tui *tui;
	bool staying;

	if (capture->target.kind == TARGET_COMMAND) {
		services.context = command_output_new(&capture->command_output);
		services.command_output = command_output_text;
		if (!services.context)
			return EXIT_FAILURE;
	}
	tui_show_starting();
	session = session_open(capture);
	if (!session)
		return EXIT_FAILURE;
	if (services.context)
		command_output_follow(services.context);
	tui = tui_new(session_profile(session), true, &services);
	staying = follow(session, tui);
	if (!staying)
		terminal_close();
	session_finish(session);
	if (staying) {
		tui_end(tui, describe_end(session, capture));
		browse(tui);
	}
	tui_free(tui);
	return session_status(session);
}

static bool pick_target(struct target *target)
{
	pid_t pid = tui_pick_process();

	target->kind = TARGET_PROCESSES;
	target->ids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	g_array_append_val(target->ids, pid);
	return pid != 0;
}

static int run(struct options *options)
{
	struct target *target = &options->capture.target;
	int status = EXIT_SUCCESS;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		usage_error(
			"`offcpu top` needs a terminal; use `offcpu report` in a pipe or a script");
	if (terminal_open())
		return EXIT_FAILURE;
	if (target->kind != TARGET_NONE || pick_target(target))
		status = watch(&options->capture);
	terminal_close();
	return status;
}

const struct command top_command = {
	.name = "top",
	.summary = "watch live what holds a target up",
	.usage = "[TARGET] [OPTION...]",
	.examples = "  sudo offcpu top\n"
		    "  sudo offcpu top -p 4312\n"
		    "  sudo offcpu top -n nginx\n"
		    "  sudo offcpu top -- python3 app.py\n",
	.groups = OPTIONS_TARGET,
	.run = run,
};
