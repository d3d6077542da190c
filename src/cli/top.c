/* offcpu top: a session or a recording, on the screen. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/command_output.h"
#include "cli/input.h"
#include "cli/output_file.h"
#include "cli/picker.h"
#include "cli/session.h"
#include "common/caller.h"
#include "common/message.h"
#include "profile/recording.h"
#include "tui/terminal.h"
#include "tui/tui.h"

/* No shell has seen the name, so its "~" is still there. */
static int save(const struct profile *profile, const char *typed)
{
	g_autofree char *path = g_str_has_prefix(typed, "~/")
					? g_build_filename(caller_home(), typed + 1, NULL)
					: g_strdup(typed);
	struct output_file file;
	int error;

	if (!access(path, F_OK) || g_str_equal(path, "-"))
		return fail(EEXIST, "not saved: %s exists; choose another name", path);
	error = output_file_open(&file, path);
	if (error)
		return error;
	error = recording_save(profile, fileno(file.stream));
	if (!error)
		return output_file_commit(&file);
	output_file_discard(&file);
	return fail(error, "cannot write %s: %s; choose another place", path, g_strerror(-error));
}

static void browse(struct tui *tui)
{
	terminal_catch_signals();
	while (tui_update(tui))
		terminal_wait(-1);
}

/* Returns whether the user is still there when the window closes. */
static bool follow(struct session *session, struct tui *tui)
{
	while (tui_update(tui))
		if (session_step(session, terminal_input()) == SESSION_OVER)
			return !session_was_interrupted(session);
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
	struct tui_services services = { .save = save };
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
	tui = tui_new(session_profile(session), NULL, &services);
	staying = follow(session, tui);
	if (!staying)
		terminal_close();
	session_finish(session);
	if (staying) {
		tui_end(tui, describe_end(session, capture));
		browse(tui);
	}
	tui_free(tui);
	terminal_close();
	if (services.context)
		command_output_hand_over(services.context);
	return session_status(session);
}

static void browse_recording(struct profile *profile, const struct selection *stretch)
{
	struct tui *tui = tui_new(profile, stretch, &(struct tui_services){ 0 });

	browse(tui);
	tui_free(tui);
}

static bool pick_target(struct target *target)
{
	pid_t pid = pick_process();

	target->kind = TARGET_PROCESSES;
	g_array_append_val(target->ids, pid);
	return pid != 0;
}

static int run(struct options *options)
{
	struct target *target = &options->capture.target;
	struct profile *recording = NULL;
	int status = EXIT_SUCCESS;
	struct selection stretch;

	/* First, as it may come from standard input, which is about to become the keyboard. */
	if (options->input && !(recording = input_load(options->input, options, &stretch)))
		return EXIT_FAILURE;
	if (!terminal_is_there())
		usage_error(
			"`offcpu top` needs a terminal; use `offcpu report` in a pipe or a script");
	if (terminal_open())
		return EXIT_FAILURE;
	if (recording)
		browse_recording(recording, &stretch);
	else if (target->kind != TARGET_NONE || pick_target(target))
		status = watch(&options->capture);
	terminal_close();
	return status;
}

const struct command top_command = {
	.name = "top",
	.summary = "Watch live what holds a target up, or browse a recording",
	.usage = "[OPTION...] [TARGET | -i FILE | -- COMMAND [ARG...]]",
	.examples = "  sudo offcpu top\n"
		    "  sudo offcpu top -p 4312\n"
		    "  sudo offcpu top -n nginx\n"
		    "  sudo offcpu top -- python3 app.py\n"
		    "  offcpu top -i slow.offcpu\n",
	.groups = OPTIONS_TARGET | OPTIONS_TUNING | OPTIONS_INPUT,
	.run = run,
};
