#include "symbols/debuginfod.h"

#include "common/clock.h"
#include "common/message.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static char *client; /* NULL unless downloads are allowed */
static u64 time_left;

int debuginfod_allow(u64 limit_ns)
{
	if (!*(g_getenv("DEBUGINFOD_URLS") ?: ""))
		return fail(EINVAL, "cannot download debug files: DEBUGINFOD_URLS is not set; "
				    "run `sudo DEBUGINFOD_URLS=URL offcpu ...`");
	g_free(client);
	client = g_find_program_in_path("debuginfod-find");
	time_left = limit_ns;
	if (!client)
		return fail(ENOENT, "cannot download debug files: debuginfod-find is not on PATH; "
				    "install the debuginfod package");
	return 0;
}

/* Waits for the client to answer or end, and charges the wait to the time limit. */
static bool await(int output)
{
	struct pollfd answer = { .fd = output, .events = POLLIN };
	int ready = 0;

	while (time_left && ready <= 0) {
		struct timespec limit = { time_left / NS_PER_S, time_left % NS_PER_S };
		u64 start = clock_now(), spent;

		ready = ppoll(&answer, 1, &limit, NULL);
		spent = clock_now() - start;
		time_left -= MIN(spent, time_left);
	}
	return ready > 0;
}

char *debuginfod_fetch(const char *build_id)
{
	const char *words[] = { client, "debuginfo", build_id, NULL };
	char path[PATH_MAX] = "";
	ssize_t size;
	int output;
	GPid pid;

	if (!client || !time_left ||
	    !g_spawn_async_with_pipes(NULL, (char **)words, NULL,
				      G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDERR_TO_DEV_NULL, NULL,
				      NULL, &pid, NULL, &output, NULL, NULL))
		return NULL;
	/* It prints the path last, when the file is in its cache. */
	size = await(output) ? read(output, path, sizeof(path) - 1) : 0;
	close(output);
	kill(pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return size > 0 ? g_strdup(g_strchomp(path)) : NULL;
}

bool debuginfod_ran_out(void)
{
	return client && !time_left;
}
