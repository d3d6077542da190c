/* What a descriptor stands for. */
#pragma once

#include "bpf/paths.h"
#include "bpf/sockets.h"

#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFCHR 0020000
#define S_IFIFO 0010000
#define ANON_INODE_MAGIC 0x09041934
#define PIDFS_MAGIC 0x50494446
#define PIPEFS_MAGIC 0x50495045

/* The first four characters of an anonymous inode's name. */
#define PREFIX(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)

static __always_inline struct file *file_at(__u64 task_address, __u32 fd)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = NULL;

	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
	return file;
}

static __always_inline enum file_type anonymous_type(struct file *file)
{
	__u32 name[2] = { 0 };

	bpf_probe_read_kernel(name, sizeof(name), BPF_CORE_READ(file, f_path.dentry, d_name.name));
	switch (name[0]) {
	case PREFIX('[', 'e', 'v', 'e'):
		return name[1] == PREFIX('n', 't', 'f', 'd') ? FILE_EVENTFD : FILE_OTHER;
	case PREFIX('[', 't', 'i', 'm'):
		return FILE_TIMERFD;
	case PREFIX('[', 's', 'i', 'g'):
		return FILE_SIGNALFD;
	case PREFIX('[', 'p', 'i', 'd'):
		return FILE_PIDFD;
	case PREFIX('i', 'n', 'o', 't'):
		return FILE_INOTIFY;
	}
	return FILE_OTHER;
}

static __always_inline bool is_terminal(__u32 device)
{
	__u32 major = device >> 20;

	return major == 4 || major == 5 || (major >= 136 && major <= 143);
}

/* pipe() and socketpair() give out neighbouring descriptors, so only those are looked at. */
__noinline int holds_other_end(__u64 task, __u32 fd, __u64 inode)
{
	struct file *before = file_at(task, fd - 1), *after = file_at(task, fd + 1);

	return inode && (BPF_CORE_READ(before, f_inode, i_ino) == inode ||
			 BPF_CORE_READ(after, f_inode, i_ino) == inode);
}

/* Adds descriptor `fd` of a task to the record. Returns non-zero once the record is full. */
__noinline int file_add(struct wait_record *record, __u64 task, __s32 fd, __u32 flags)
{
	struct file *file = file_at(task, fd);
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	__u64 magic = BPF_CORE_READ(inode, i_sb, s_magic), index;
	__u32 format = BPF_CORE_READ(inode, i_mode) & S_IFMT;
	struct file_record *out;

	if (!record || !file)
		return 0;
	index = record->file_count;
	barrier_var(index);
	if (index >= MAX_FILES) {
		record->flags |= WAIT_MORE_FILES;
		return 1;
	}
	record->file_count = index + 1;
	out = &record->files[index];
	*out = (struct file_record){ .fd = fd, .flags = flags };
	out->inode = BPF_CORE_READ(inode, i_ino);

	if (magic == PIDFS_MAGIC) {
		out->type = FILE_PIDFD;
		out->peer_pid = pid_number((__u64)BPF_CORE_READ(inode, i_private));
	} else if (magic == ANON_INODE_MAGIC) {
		out->type = anonymous_type(file);
		if (out->type == FILE_PIDFD)
			out->peer_pid = pid_number((__u64)BPF_CORE_READ(file, private_data));
	} else if (format == S_IFSOCK) {
		struct socket *socket = BPF_CORE_READ(file, private_data);

		socket_describe(out, (__u64)BPF_CORE_READ(socket, sk));
	} else if (format == S_IFIFO) {
		out->type = FILE_PIPE;
	} else if (format == S_IFCHR) {
		out->type = is_terminal(BPF_CORE_READ(inode, i_rdev)) ? FILE_TERMINAL : FILE_DEVICE;
	} else {
		out->type = FILE_REGULAR;
	}

	if (magic == PIPEFS_MAGIC || out->flags & FILE_PAIR)
		out->flags |= holds_other_end(task, fd, out->inode) ? FILE_BOTH_ENDS : 0;
	else if (out->type >= FILE_REGULAR && out->type <= FILE_PIPE && !record->path.form)
		path_of_file(&record->path, file);
	return 0;
}
