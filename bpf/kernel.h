/* The kernel's fields that offcpu reads. The loader finds their real offsets by name. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED 0x4
#define TASK_TRACED 0x8
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400
#define TASK_FROZEN 0x8000
#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000
#define JOBCTL_TRAP_FREEZE (1UL << 23)

/* Part of the system call interface, so it never moves. */
struct user_regs {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax;
	__u64 ip, cs, flags, sp, ss;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
	int nr;
	void *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct kernfs_node {
	const char *name;
	void *priv;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	void *root;
};

struct list_head {
	struct list_head *next;
};

struct css_set {
	struct list_head cgrp_links;
};

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
};

struct task_group {
	struct cgroup_subsys_state css;
	struct task_group *parent;
	struct {
		__s64 period;
		__u64 quota;
		int nr_throttled;
	} cfs_bandwidth;
};

struct rq {
	struct task_struct *curr;
	__u64 clock;
};

struct cfs_rq {
	struct rq *rq;
	int throttle_count;
	__u64 throttled_clock_pelt_time;
};

struct mm_struct {
	unsigned long start_code, end_code, start_stack, arg_start, arg_end;
};

struct dentry {
	struct dentry *d_parent;
	struct {
		const char *name;
	} d_name;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct super_block {
	unsigned long s_magic;
};

struct inode {
	unsigned short i_mode;
	unsigned long i_ino;
	__u32 i_rdev;
	struct super_block *i_sb;
	void *i_private;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct fs_struct {
	struct path root, pwd;
};

struct cred {
	struct {
		__u32 val;
	} fsuid, fsgid;
	struct group_info *group_info;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
	void *private_data;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct restart_block {
	long (*fn)(struct restart_block *);
};

struct task_struct {
	struct restart_block restart_block;
	struct {
		__u32 cpu;
	} thread_info;
	unsigned int __state, flags;
	void *stack;
	int on_cpu;
	struct {
		__u64 nr_migrations;
		struct cfs_rq *cfs_rq;
	} se;
	struct task_group *sched_task_group;
	bool throttled;
	struct {
		unsigned long bits[1];
	} cpus_mask;
	struct {
		unsigned long pcount;
		unsigned long long run_delay, last_arrival, last_queued;
	} sched_info;
	struct mm_struct *mm;
	int exit_state;
	unsigned long jobctl;
	unsigned int in_iowait : 1;
	int pid, tgid;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	unsigned long nvcsw, nivcsw;
	__u64 start_time;
	char comm[16];
	const struct cred *cred;
	struct fs_struct *fs;
	struct files_struct *files;
	struct css_set *cgroups;
	struct {
		unsigned long fsbase;
	} thread;
};

struct rb_node {
	struct rb_node *rb_right, *rb_left;
};

struct epitem {
	struct rb_node rbn;
	struct {
		struct file *file;
		int fd;
	} ffd;
	struct {
		unsigned int events;
	} event;
};

struct eventpoll {
	struct {
		struct {
			struct rb_node *rb_node;
		} rb_root;
	} rbr;
};

struct sk_buff {
	unsigned char *head;
	__u16 transport_header, network_header;
};

struct socket {
	short type;
	struct file *file;
	struct sock *sk;
};

struct socket_alloc {
	struct inode vfs_inode;
};

struct sock {
	struct {
		__u32 skc_daddr;
		__u16 skc_dport, skc_num;
		unsigned short skc_family;
		unsigned char skc_state;
		struct {
			char bytes[16];
		} skc_v6_daddr;
	} __sk_common;
	struct {
		struct sk_buff *next;
		__u32 qlen;
	} sk_receive_queue;
	__u8 sk_userlocks : 4;
	__u8 sk_shutdown;
	__u16 sk_protocol;
	__u32 sk_max_ack_backlog;
	__u64 sk_ino;
	struct pid *sk_peer_pid;
	struct socket *sk_socket;
};

struct tcp_sock {
	struct {
		struct {
			__u32 lrcvtime;
		} icsk_ack;
	} inet_conn;
	__u64 bytes_sent, tcp_clock_cache;
	__u32 data_segs_in, data_segs_out, write_seq, lsndtime, rcv_nxt, snd_wl1;
};

struct unix_address {
	int len;
	struct {
		unsigned short sun_family;
	} name[1];
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
