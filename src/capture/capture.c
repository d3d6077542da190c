#include "capture/capture.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/census.h"
#include "capture/inbox.h"
#include "capture/launch.h"
#include "capture/machine.h"
#include "capture/members.h"
#include "capture/records.h"
#include "capture/recovery.h"
#include "capture/target.h"
#include "common/clock.h"
#include "common/message.h"
#include "common/proc.h"
#include "common/text.h"
#include "symbols/debuginfod.h"

#define POLL_NS (50 * NS_PER_MS)

/* While no thread or mapping comes or goes, only stacks arrive, and larger batches are cheaper. */
#define CALM_POLL_NS (250 * NS_PER_MS)
#define CALM_AFTER_NS (2 * NS_PER_S)

/* A new program's runtime must be found before a short script is over. */
#define EAGER_POLL_NS NS_PER_MS
#define EAGER_FOR_NS (30 * NS_PER_MS)

/* At the usual rate, a command of 300 ms would get 30 samples. */
#define FIRST_SECOND_HZ 999

/* How long event loops are looked for: at first, in a command, and after a sign of one. */
#define LOOP_SEARCH_NS (400 * NS_PER_MS)
#define COMMAND_LOOP_SEARCH_NS (3 * NS_PER_S)
#define SIGHTING_SEARCH_NS (5 * NS_PER_S)

/* A reading leaves younger waits to end by themselves. */
#define OPEN_WAIT_AGE_NS (100 * NS_PER_MS)
#define OPEN_WAIT_BURST 20000

/* Longer, so that a thread which blocks for a request is seen first. */
#define OPEN_REQUEST_AGE_NS (400 * NS_PER_MS)

/* Long enough for every CPU to see a new end of the window before it comes. */
#define CLOSING_NS (200 * NS_PER_US)
#define COMMAND_PATIENCE_MS 1000

struct capture {
	struct capture_options *options;
	const struct capture_sink *sink;
	struct launch launch;
	struct hooks hooks;
	struct inbox *inbox;
	struct records records;
	struct members members;
	struct upstreams upstreams;
	struct census census;
	struct capture_losses losses;
	struct recovery recovery;
	int first_target; /* a pidfd that tells of its exit at once, or -1 */
	u64 started_at, probed_at;
	u64 loop_search_until;
	u32 hz;
};

static int refuse(const struct capture *capture, int error, const char *why)
{
	return fail(error, "cannot trace %s: %s", target_phrase(&capture->options->target), why);
}

static int load(struct capture *capture)
{
	struct symbols *symbols = symbols_new();
	int error;

	records_init(&capture->records, capture->sink, &capture->hooks, symbols);
	capture->records.tasks.with_services = capture->options->target.kind == TARGET_MACHINE;
	upstreams_init(&capture->upstreams, &capture->records.parties);
	error = hooks_open(&capture->hooks, capture->options);
	error = error
			?: members_open(&capture->members, &capture->hooks,
					capture->options->target.cgroup);
	if (!error && !(capture->inbox = inbox_open(&capture->hooks)))
		error = -errno;
	return error ? refuse(capture, error, machine_refusal(-error)) : 0;
}

struct capture *capture_open(struct capture_options *options, const struct capture_sink *sink)
{
	struct capture *capture = g_new0(struct capture, 1);
	const char *obstacle = machine_obstacle();
	int error = target_resolve(&options->target);

	capture->options = options;
	capture->sink = sink;
	if (!error && options->download_ns)
		error = debuginfod_allow(options->download_ns);
	if (!error && obstacle)
		error = refuse(capture, EPERM, obstacle);
	if (!error && options->target.kind == TARGET_COMMAND)
		error = launch_prepare(&capture->launch, options);
	if (!error && !load(capture))
		return capture;
	launch_close(&capture->launch);
	hooks_close(&capture->hooks);
	g_free(capture);
	return NULL;
}

static void take(struct capture *capture, u64 until)
{
	records_handle(&capture->records, inbox_take(capture->inbox, until));
	recovery_step(&capture->recovery, &capture->records.tasks, inbox_lost(capture->inbox));
}

static int read_tasks(struct capture *capture, enum seeding seeding, u64 describe_before)
{
	g_autoptr(GByteArray) readings = g_byte_array_new();
	int error;

	capture->hooks.controls->seeding = seeding;
	capture->hooks.controls->describe_before = describe_before;
	error = hooks_read(&capture->hooks, readings);
	inbox_add(capture->inbox, readings);
	return error;
}

static void adopt_with_ancestors(struct tasks *tasks, GHashTable *pending, pid_t pid)
{
	if (!g_hash_table_remove(pending, GINT_TO_POINTER(pid)))
		return;
	adopt_with_ancestors(tasks, pending, (pid_t)proc_status(pid, "PPid"));
	tasks_adopt(tasks, pid);
}

/* Runtimes are found before the window opens, so that its first waits have their frames. */
static int adopt_targets(struct capture *capture)
{
	g_autoptr(GHashTable) pending = g_hash_table_new(NULL, NULL);
	g_autoptr(GByteArray) list = g_byte_array_new();
	int error;

	capture->hooks.controls->seeding = SEED_LIST;
	error = hooks_read(&capture->hooks, list);
	for (size_t i = 0; i < list->len / sizeof(pid_t); i++)
		g_hash_table_add(pending, GINT_TO_POINTER(((pid_t *)list->data)[i]));
	for (size_t i = 0; i < list->len / sizeof(pid_t); i++)
		adopt_with_ancestors(&capture->records.tasks, pending, ((pid_t *)list->data)[i]);
	tasks_probe(&capture->records.tasks, false);
	return error;
}

static int sample_at(struct capture *capture, u32 hz)
{
	if (hz == capture->hz)
		return 0;
	capture->hz = hz;
	return hooks_sample(&capture->hooks, hz);
}

static int search_loops(struct capture *capture, u64 now)
{
	u64 sighted_at = capture->records.sighted_at;

	if (!capture->options->stall_ns)
		return 0;
	return hooks_watch_returns(
		&capture->hooks, capture->records.tasks.loops || now < capture->loop_search_until ||
					 (sighted_at && now < sighted_at + SIGHTING_SEARCH_NS));
}

/* Ends the window at `wanted`, or as soon as it can. No hook may have counted past the end. */
static u64 end_window(struct capture *capture, u64 wanted)
{
	volatile struct controls *controls = capture->hooks.controls;
	u64 latest = controls->window_end, end;

	do {
		u64 soonest = clock_now() + CLOSING_NS;

		controls->window_end = end = MIN(latest, MAX(wanted, soonest));
	} while (end < latest && clock_now() > end);
	return end;
}

static int open_window(struct capture *capture, u64 *start)
{
	const struct capture_options *options = capture->options;
	volatile struct controls *controls = capture->hooks.controls;
	bool is_command = capture->launch.pid;
	int error = 0;

	capture->loop_search_until = UINT64_MAX;
	if (is_command)
		tasks_adopt(&capture->records.tasks, capture->launch.pid);
	/* For a command too: this first pass teaches the hooks offcpu's pid namespace. */
	error = adopt_targets(capture);
	error = error ?: search_loops(capture, 0);
	if (!error && options->sample_hz)
		error = sample_at(capture,
				  MAX(options->sample_hz, is_command ? FIRST_SECOND_HZ : 0));
	if (error)
		return error;

	*start = clock_now();
	controls->describe_most = OPEN_WAIT_BURST;
	controls->launch_pid = capture->launch.pid;
	controls->window_open = true;
	/* The second pass finds threads that were born behind the first. */
	for (int pass = 0; pass < 2 && !is_command; pass++)
		error = error ?: read_tasks(capture, SEED_TRACE, 0);
	/* On a machine that starves offcpu, it can take all of a short window to get this far. */
	*start = capture->started_at = capture->hooks.counters->first_began ?: *start;
	if (options->duration_ns)
		end_window(capture, *start + options->duration_ns);
	capture->census = (struct census){ &capture->upstreams, *start };
	capture->loop_search_until =
		*start + (is_command ? COMMAND_LOOP_SEARCH_NS : LOOP_SEARCH_NS);
	return error ?: upstreams_seed(&capture->upstreams);
}

int capture_start(struct capture *capture, u64 *start)
{
	const GArray *ids = capture->options->target.ids;
	pid_t first = capture->launch.pid ?: ids->len ? g_array_index(ids, pid_t, 0) : 0;
	int error;

	capture->first_target = (int)syscall(SYS_pidfd_open, first, 0);
	error = open_window(capture, start);
	if (error)
		return refuse(capture, error, machine_refusal(-error));
	if (capture->launch.pid)
		return launch_release(&capture->launch);
	take(capture, clock_now());
	if (ids->len && !g_hash_table_size(capture->records.tasks.threads))
		return refuse(capture, ESRCH, "it has exited; choose one that runs");
	return 0;
}

static void follow_moves(struct capture *capture)
{
	u64 began = clock_now();

	if (!members_changed(&capture->members, &capture->hooks, began))
		return;
	for (int pass = 0; pass < 2; pass++)
		read_tasks(capture, SEED_MOVES, began);
	members_looked(&capture->members, began);
}

static u64 poll_interval(const struct capture *capture, u64 now)
{
	if (now < capture->records.exec_at + EAGER_FOR_NS)
		return EAGER_POLL_NS;
	return now < MAX(capture->started_at, capture->records.changed_at) + CALM_AFTER_NS
		       ? POLL_NS
		       : CALM_POLL_NS;
}

bool capture_poll(struct capture *capture, u64 deadline, int input)
{
	struct pollfd sources[] = {
		{ input, POLLIN, 0 },
		{ capture->first_target, POLLIN, 0 },
		{ inbox_fd(capture->inbox), POLLIN, 0 },
	};
	u64 now = clock_now();
	u64 pause = poll_interval(capture, now);
	u64 next = MIN(capture->census.due_at ?: UINT64_MAX, capture->hooks.controls->window_end);
	u64 until = CLAMP(MIN(deadline, next), now, now + pause);
	struct timespec timeout = { .tv_nsec = (long)(until - now) };
	bool interrupted = ppoll(sources, G_N_ELEMENTS(sources), &timeout, NULL) < 0;

	if (sources[1].revents) {
		close(capture->first_target);
		capture->first_target = -1;
	}
	follow_moves(capture);
	now = clock_now();
	take(capture, now);
	if (now >= capture->probed_at + pause) {
		tasks_probe(&capture->records.tasks, true);
		capture->probed_at = now;
	}
	if (now >= capture->census.due_at)
		census_take(&capture->census, MIN(now, capture->hooks.controls->window_end));
	if (capture->hz && now >= capture->started_at + NS_PER_S)
		sample_at(capture, capture->options->sample_hz);
	search_loops(capture, now);
	return interrupted || sources[0].revents;
}

u64 capture_read(struct capture *capture)
{
	volatile struct controls *controls = capture->hooks.controls;
	u64 began = clock_now(), now;

	controls->describe_most =
		MIN(controls->describe_most + capture->options->stack_rate, OPEN_WAIT_BURST);
	parties_refresh(&capture->records.parties);
	read_tasks(capture, SEED_NOTHING, began - OPEN_WAIT_AGE_NS);
	now = clock_now();
	take(capture, now);
	/* No wait may be held past the freeing of its thread. */
	records_release(&capture->records, 0);
	upstreams_read(&capture->upstreams, MIN(now, controls->window_end),
		       began - OPEN_REQUEST_AGE_NS);
	tasks_tidy(&capture->records.tasks, began);
	return MIN(now, controls->window_end);
}

static bool is_running(const struct capture *capture, pid_t id)
{
	const struct tasks *tasks = &capture->records.tasks;
	const struct thread *thread = tasks_thread_of_tid(tasks, id);
	const struct process *process = tasks_process(tasks, id);

	if (capture->options->target.kind == TARGET_THREADS)
		return thread && !thread->exited_at;
	return process && !process->exited_at;
}

bool capture_is_over(struct capture *capture)
{
	const GArray *ids = capture->options->target.ids;

	if (clock_now() >= capture->hooks.controls->window_end)
		return true;
	if (capture->launch.pid)
		return launch_reap(&capture->launch, 0);
	for_each_item(pid_t, id, ids)
		if (is_running(capture, *id))
			return false;
	return ids->len;
}

struct capture_losses capture_losses(struct capture *capture)
{
	const volatile struct counters *counters = capture->hooks.counters;

	if (counters)
		capture->losses = (struct capture_losses){
			.lost_events = counters->lost_records + counters->lost_threads +
				       inbox_lost(capture->inbox),
			.gaps = counters->gaps + hooks_skipped(&capture->hooks),
			.threshold_ns = counters->threshold_ns,
		};
	return capture->losses;
}

u64 capture_finish(struct capture *capture)
{
	volatile struct controls *controls = capture->hooks.controls;
	u64 end = end_window(capture, 0);

	while (clock_now() <= end)
		g_usleep(CLOSING_NS / NS_PER_US);
	controls->describe_most = UINT32_MAX;
	parties_refresh(&capture->records.parties);
	read_tasks(capture, SEED_NOTHING, end);
	/* The second brings the waits of threads that woke while their stacks were being read. */
	take(capture, UINT64_MAX);
	take(capture, UINT64_MAX);
	records_release(&capture->records, 0);
	census_take(&capture->census, end);
	upstreams_read(&capture->upstreams, end, end);

	if (debuginfod_ran_out())
		capture->sink->notice(capture->sink->context,
				      "Some debug files were not downloaded in time, so frames may "
				      "lack names; raise --debuginfod-time.");
	if (machine_extras_notice())
		capture->sink->notice(capture->sink->context, machine_extras_notice());
	recovery_conclude(&capture->records.tasks);
	capture_losses(capture);
	inbox_close(g_steal_pointer(&capture->inbox));
	hooks_close(&capture->hooks);
	return end;
}

int capture_status(struct capture *capture, bool interrupted)
{
	struct launch *launch = &capture->launch;

	if (!launch->pid)
		return 0;
	if (launch_reap(launch, interrupted ? COMMAND_PATIENCE_MS : 0))
		return launch->status;
	tell("%s is still running, as pid %d", launch->program, launch->pid);
	return 0;
}
