/* offcpu record: watch, and write each second to a recording as it ends. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/result.h"
#include "cli/session.h"
#include "common/message.h"
#include "common/text.h"
#include "profile/recording.h"

struct recording {
	const char *path;
	char *old_path; /* where the file that was at `path` is until this one is whole */
	struct recorder *recorder;
	u64 written_ns;
	int error;
};

static char *unused_name(const char *path)
{
	char *name = g_strconcat(path, ".old", NULL);
	struct stat status;

	for (int n = 2; !lstat(name, &status); n++) {
		g_free(name);
		name = g_strdup_printf("%s.old%d", path, n);
	}
	return name;
}

static void put_back(const struct recording *recording)
{
	if (recording->old_path)
		rename(recording->old_path, recording->path);
	else
		unlink(recording->path);
}

/*
 * The recording takes its name at once, to be found after a kill. What had that name steps aside,
 * so that a run which fails later destroys nothing.
 */
static int put_in_place(struct recording *recording, struct output_file *file)
{
	int error;

	if (!access(recording->path, F_OK)) {
		recording->old_path = unused_name(recording->path);
		if (rename(recording->path, recording->old_path)) {
			error = fail(errno, "cannot replace %s: %s", recording->path,
				     g_strerror(errno));
			output_file_discard(file);
			return error;
		}
	}
	error = output_file_commit(file);
	if (error)
		put_back(recording);
	return error;
}

static void write_slices(struct recording *recording, const struct profile *profile, bool last)
{
	recording->error = recorder_write(recording->recorder, profile, last);
	if (!recording->error)
		recording->written_ns = profile_slice_start(profile, profile->slices->len);
}

static bool slice_sealed(struct profile *profile, void *context)
{
	struct recording *recording = context;

	write_slices(recording, profile, false);
	return !recording->error;
}

static int conclude(const struct recording *recording)
{
	if (recording->error && !recording->written_ns) {
		tell("cannot write %s: %s", recording->path, g_strerror(-recording->error));
		put_back(recording);
		return EXIT_FAILURE;
	}
	if (recording->error) {
		tell("cannot write %s: %s; it holds the first %s", recording->path,
		     g_strerror(-recording->error), text_duration(recording->written_ns).text);
		if (recording->old_path)
			tell("the earlier %s is kept as %s", recording->path, recording->old_path);
		return EXIT_FAILURE;
	}
	if (recording->old_path)
		unlink(recording->old_path);
	tell("recorded %s; read it with `offcpu report -i %s`",
	     text_duration(recording->written_ns).text, text_typed(recording->path));
	return EXIT_SUCCESS;
}

static int print_report(struct output_file *file, const struct options *options,
			const struct profile *profile)
{
	struct selection selection = selection_whole(profile);

	return result_write(file, options, profile, &selection);
}

static int record(struct recording *recording, struct output_file *file, struct session *session)
{
	/* Only now, so that a command does not inherit it. */
	signal(SIGXFSZ, SIG_IGN);
	recording->recorder = recorder_new(fcntl(fileno(file->stream), F_DUPFD_CLOEXEC, 0));
	write_slices(recording, session_profile(session), false);
	if (recording->error) {
		tell("cannot write %s: %s", recording->path, g_strerror(-recording->error));
		output_file_discard(file);
	}
	if (recording->error || put_in_place(recording, file)) {
		session_finish(session);
		return EXIT_FAILURE;
	}
	session_run(session, slice_sealed, recording);
	write_slices(recording, session_profile(session), true);
	recorder_free(recording->recorder);
	return conclude(recording);
}

G_GNUC_NORETURN static void refuse(const char *path)
{
	usage_error("cannot record to %s; give -o the name of a regular file", path);
}

static int run(struct options *options)
{
	const char *path = options->output;
	struct recording recording = {};
	struct output_file file, report;
	struct session *session;

	options_need_target(options);
	if (!path)
		usage_error("record needs a file to write to; add -o FILE");
	/* Opening a named pipe would wait for its reader. */
	if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
		refuse(path);
	if ((options->format && result_open(&report, NULL, options->format)) ||
	    output_file_open(&file, path))
		return EXIT_FAILURE;
	if (!file.temporary)
		refuse(path);
	recording.path = intern(file.path);
	session = session_open(&options->capture);
	if (!session) {
		output_file_discard(&file);
		return EXIT_FAILURE;
	}
	if (record(&recording, &file, session) ||
	    (options->format && print_report(&report, options, session_profile(session))))
		return EXIT_FAILURE;
	return session_status(session);
}

const struct command record_command = {
	.name = "record",
	.summary = "Save what a target waits for, to study later or elsewhere",
	.usage = "-o FILE [OPTION...] TARGET | -- COMMAND [ARG...]",
	.examples = "  sudo offcpu record -n nginx -o slow.offcpu      (until Ctrl-C)\n"
		    "  sudo offcpu record -p 4312 -d 10m -o slow.offcpu\n"
		    "  offcpu report -i slow.offcpu\n",
	.groups = OPTIONS_TARGET | OPTIONS_TUNING | OPTIONS_OUTPUT | OPTIONS_RECORD,
	.run = run,
};
