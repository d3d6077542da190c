#include "cli/command_output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "common/message.h"

#define KEPT_BYTES (128 << 10)
#define PIPE_BYTES (1 << 20)

struct command_output {
	int ends[2];
	GMutex lock;
	GString *text;
};

struct command_output *command_output_new(int *descriptor)
{
	struct command_output *output;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC)) {
		fail(errno, "cannot make a pipe for the command's output: %s", g_strerror(errno));
		return NULL;
	}
	fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
	output = g_new0(struct command_output, 1);
	memcpy(output->ends, ends, sizeof(ends));
	output->text = g_string_new(NULL);
	*descriptor = ends[1];
	return output;
}

/* A thread of its own: a command that waited for this pipe would show that wait as a finding. */
static gpointer drain(gpointer data)
{
	struct command_output *output = data;
	char bytes[1 << 16];

	for (ssize_t length; (length = read(output->ends[0], bytes, sizeof(bytes))) > 0;) {
		g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&output->lock);

		g_string_append_len(output->text, bytes, length);
		if (output->text->len > 2 * KEPT_BYTES)
			g_string_erase(output->text, 0, output->text->len - KEPT_BYTES);
	}
	return NULL;
}

void command_output_follow(struct command_output *output)
{
	sigset_t all, before;

	close(output->ends[1]);
	/* Signals must wake the main thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	g_thread_unref(g_thread_new("output", drain, output));
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

char *command_output_text(void *data)
{
	struct command_output *output = data;
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&output->lock);

	return g_utf8_make_valid(output->text->str, output->text->len);
}

void command_output_hand_over(struct command_output *output)
{
	bool has_writers = poll(&(struct pollfd){ .fd = output->ends[0] }, 1, 0) == 0;

	if (has_writers)
		g_spawn_async_with_fds("/", (char *[]){ "/bin/cat", NULL }, (char *[]){ NULL },
				       G_SPAWN_DEFAULT, NULL, NULL, NULL, output->ends[0], -1, -1,
				       NULL);
}
