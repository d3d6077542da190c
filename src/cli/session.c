#include "cli/session.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "capture/capture.h"
#include "capture/target.h"
#include "collect/collector.h"
#include "common/clock.h"
#include "common/text.h"

#define FIRST_SLICE_NS (300 * NS_PER_MS)

/* A slice that would end this close to the window's end runs on to it. */
#define LEAST_SLICE_NS (50 * NS_PER_MS)

#define FOLD_EVERY 16
#define PROGRESS_COLUMNS 50

struct session {
	const struct capture_options *options;
	struct collector collector;
	struct capture *capture;
	u64 slice_due; /* from the window's start */
	u64 cpu_before;
};

static volatile sig_atomic_t interrupted;

static void on_signal(G_GNUC_UNUSED int number)
{
	interrupted = true;
}

/* One that is ignored, as under nohup, stays so; but a script's background job must be stoppable.
 */
static void catch_signals(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART }, before;

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	if (!sigaction(SIGHUP, NULL, &before) && before.sa_handler != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
}

static void describe(struct profile *profile, const struct capture_options *options)
{
	struct utsname system;

	uname(&system);
	profile->target = target_title(&options->target);
	profile->host = intern(system.nodename);
	profile->kernel = intern(system.release);
	profile->cpus = sysconf(_SC_NPROCESSORS_ONLN);
	profile->whole_machine = options->target.kind == TARGET_MACHINE;
	profile->stall_ns = options->stall_ns;
	profile->started_at = g_get_real_time();
}

struct session *session_open(struct capture_options *options)
{
	struct session *session = g_new0(struct session, 1);

	session->options = options;
	session->slice_due = FIRST_SLICE_NS;
	collector_init(&session->collector, profile_new());
	session->capture = capture_open(options, &session->collector.sink);
	if (!session->capture)
		return NULL;
	catch_signals();
	describe(session->collector.profile, options);
	session->cpu_before = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	return capture_start(session->capture, &session->collector.started_at) ? NULL : session;
}

struct profile *session_profile(const struct session *session)
{
	return session->collector.profile;
}

static u64 elapsed(const struct session *session, u64 time)
{
	return time - session->collector.started_at;
}

static void seal(struct session *session, u64 end)
{
	struct capture_losses losses = capture_losses(session->capture);

	profile_seal(session_profile(session), elapsed(session, end),
		     &(struct quality){ losses.lost_events, losses.gaps, losses.threshold_ns,
					clock_ns(CLOCK_PROCESS_CPUTIME_ID) - session->cpu_before });
}

enum session_event session_step(struct session *session, int input)
{
	u64 duration_ns = session->options->duration_ns;

	if (duration_ns && session->slice_due + LEAST_SLICE_NS > duration_ns)
		session->slice_due = duration_ns + NS_PER_S;
	while (!interrupted && !capture_is_over(session->capture)) {
		if (elapsed(session, clock_now()) >= session->slice_due) {
			u64 end = capture_read(session->capture);

			seal(session, end);
			session->slice_due = (elapsed(session, end) / NS_PER_S + 1) * NS_PER_S;
			return SESSION_SLICE;
		}
		if (capture_poll(session->capture,
				 session->collector.started_at + session->slice_due, input) &&
		    !interrupted)
			return SESSION_INPUT;
	}
	return SESSION_OVER;
}

void session_finish(struct session *session)
{
	seal(session, capture_finish(session->capture));
	session_profile(session)->complete = true;
}

/* A command has the terminal to itself. */
static bool shows_progress(const struct session *session)
{
	return isatty(STDERR_FILENO) && session->options->target.kind != TARGET_COMMAND;
}

static void show_progress(const struct session *session)
{
	u64 duration_ns = session->options->duration_ns;
	g_autofree char *line = g_strdup_printf("Watching: %.0f s%s%s. Ctrl-C ends it early.",
						(double)elapsed(session, clock_now()) / NS_PER_S,
						duration_ns ? " of " : "",
						duration_ns ? text_duration(duration_ns).text : "");

	if (shows_progress(session))
		fprintf(stderr, "\r%-*s", PROGRESS_COLUMNS, line);
}

void session_run(struct session *session, bool (*sealed)(struct profile *profile, void *context),
		 void *context)
{
	struct profile *profile = session_profile(session);
	enum session_event event;

	show_progress(session);
	while ((event = session_step(session, -1)) != SESSION_OVER) {
		if (event != SESSION_SLICE)
			continue;
		if (sealed && !sealed(profile, context))
			break;
		if (profile->slices->len % FOLD_EVERY == 0) {
			profile_fold(profile, 1);
			/* Else the gaps between what is kept stay resident. */
			malloc_trim(0);
		}
		show_progress(session);
	}
	session_finish(session);
	if (shows_progress(session))
		fprintf(stderr, "\r%*s\r", PROGRESS_COLUMNS, "");
}

bool session_was_interrupted(G_GNUC_UNUSED const struct session *session)
{
	return interrupted;
}

int session_status(const struct session *session)
{
	return capture_status(session->capture, interrupted);
}
