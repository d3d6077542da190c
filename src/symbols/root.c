#include "symbols/root.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

struct root {
	int fd;
	u32 references;
	u64 mount, inode;
};

static GSList *all_roots;

static struct root *root_open(const char *path)
{
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct statx status;
	struct root *root;

	if (fd < 0)
		return NULL;
	if (statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status)) {
		close(fd);
		return NULL;
	}
	for (GSList *link = all_roots; link; link = link->next) {
		root = link->data;
		if (root->mount == status.stx_mnt_id && root->inode == status.stx_ino) {
			close(fd);
			return root_ref(root);
		}
	}
	root = g_new(struct root, 1);
	*root = (struct root){ fd, 1, status.stx_mnt_id, status.stx_ino };
	all_roots = g_slist_prepend(all_roots, root);
	return root;
}

struct root *root_of(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/root", pid);
	return root_open(path);
}

struct root *root_own(void)
{
	static struct root *own;

	if (!own)
		own = root_open("/");
	return own;
}

struct root *root_ref(struct root *root)
{
	if (root)
		root->references++;
	return root;
}

void root_unref(struct root *root)
{
	if (!root || --root->references)
		return;
	all_roots = g_slist_remove(all_roots, root);
	close(root->fd);
	g_free(root);
}

int root_find(const struct root *root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	return root ? (int)syscall(SYS_openat2, root->fd, path, &how, sizeof(how)) : -1;
}

/* Merely opening a FIFO or a device can block or act, so the type is checked first. */
int reopen_regular(int path_fd, struct stat *status)
{
	char path[32];
	int fd = -1;

	if (path_fd < 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", path_fd);
	if (!fstat(path_fd, status) && S_ISREG(status->st_mode))
		fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	close(path_fd);
	return fd;
}
