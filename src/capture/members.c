#include "capture/members.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"

#define REST_FOR_EACH_LOOK 10

static int aim(struct members *members, struct hooks *hooks)
{
	int before = (int)hooks->controls->cgroup_fd;
	int directory = open(members->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat status;
	int error;

	if (directory < 0)
		return -errno;
	fstat(directory, &status);
	members->inode = status.st_ino;
	hooks->controls->cgroup_fd = directory;
	error = hooks_learn_scope(hooks);
	if (before)
		close(before);
	return error;
}

int members_open(struct members *members, struct hooks *hooks, const char *directory)
{
	members->directory = directory;
	return directory ? aim(members, hooks) : 0;
}

bool members_changed(struct members *members, struct hooks *hooks, u64 now)
{
	u64 moves = hooks->counters->moves;
	bool moved = moves != members->moves_seen;
	struct stat status;

	if (!members->directory || now < members->next_look)
		return false;
	members->moves_seen = moves;
	/* A unit that restarts gets a new cgroup at the old path. */
	if (!stat(members->directory, &status) && status.st_ino != members->inode)
		return !aim(members, hooks) || moved;
	return moved;
}

void members_looked(struct members *members, u64 began)
{
	u64 now = clock_now();

	members->next_look = now + REST_FOR_EACH_LOOK * (now - began);
}
