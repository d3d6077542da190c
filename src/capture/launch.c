#include "capture/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/caller.h"
#include "common/message.h"

#define SIGNAL_STATUS_BASE 128

static int become_caller(void)
{
	const struct passwd *user;
	uid_t uid;
	gid_t gid;

	if (!caller_identity(&uid, &gid))
		return 0;
	user = getpwuid(uid);
	if (user) {
		g_setenv("HOME", user->pw_dir, TRUE);
		g_setenv("USER", user->pw_name, TRUE);
		g_setenv("LOGNAME", user->pw_name, TRUE);
	}
	return (user ? initgroups(user->pw_name, gid) : setgroups(1, &gid)) || setgid(gid) ||
	       setuid(uid);
}

static int redirect(int output)
{
	return output && (dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0 ||
			  dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0);
}

G_GNUC_NORETURN static void run_child(int gate, const struct capture_options *options)
{
	int error = become_caller() || redirect(options->command_output) ? errno : 0;
	char go;

	if (read(gate, &go, 1) != 1)
		_exit(1);
	if (!error) {
		execvp(options->target.command[0], options->target.command);
		error = errno;
	}
	send(gate, &error, sizeof(error), MSG_NOSIGNAL);
	_exit(1);
}

int launch_prepare(struct launch *launch, const struct capture_options *options)
{
	int ends[2];

	launch->program = options->target.command[0];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) || (launch->pid = fork()) < 0)
		return fail(errno, "cannot start %s: %s", launch->program, strerror(errno));
	if (!launch->pid) {
		close(ends[0]);
		run_child(ends[1], options);
	}
	close(ends[1]);
	launch->gate = ends[0];
	launch->status = -1;
	return 0;
}

int launch_release(struct launch *launch)
{
	int error = 0;

	if (send(launch->gate, "", 1, MSG_NOSIGNAL) < 0 ||
	    TEMP_FAILURE_RETRY(read(launch->gate, &error, sizeof(error))) < 0)
		error = errno;
	if (!error)
		return 0;
	return fail(error, "cannot run %s: %s", launch->program,
		    error == ENOENT   ? "there is no such command; check its name, or give its path"
		    : error == EACCES ? "permission denied; check that it is executable"
				      : strerror(error));
}

bool launch_reap(struct launch *launch, int patience_ms)
{
	for (int status; launch->status < 0; g_usleep(G_TIME_SPAN_MILLISECOND)) {
		if (waitpid(launch->pid, &status, WNOHANG) == launch->pid) {
			launch->status = WIFEXITED(status) ? WEXITSTATUS(status)
							   : SIGNAL_STATUS_BASE + WTERMSIG(status);
			break;
		}
		if (patience_ms-- <= 0)
			return false;
	}
	return true;
}

void launch_close(struct launch *launch)
{
	if (launch->pid > 0)
		close(launch->gate);
}
