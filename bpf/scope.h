/* Which tasks are the target: named ones and their descendants, a cgroup's, or all. */
#pragma once

#include "bpf/files.h"
#include "bpf/tasks.h"

#define MAX_ANCESTORS 256
#define MAX_CGROUP_STEPS 256

/* The pids, or tids, that the user named. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); /* set before loading */
	__type(key, __u32);
	__type(value, __u8);
} targets SEC(".maps");

/* Addresses that stay taken, as user space holds the cgroup's directory open. */
__u64 cgroup_node, cgroup_hierarchy;

/* offcpu runs this itself, to say which pid namespace it is in and which cgroup it means. */
SEC("syscall")
int learn_scope(void *unused)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct file *directory;
	struct kernfs_node *node;
	struct cgroup *cgroup;
	struct upid *upid;

	own_level = BPF_CORE_READ(pid, level);
	upid = own_upid(pid);
	own_namespace = (__u64)BPF_CORE_READ(upid, ns);
	if (settings.scope != SCOPE_CGROUP)
		return 0;
	directory = file_at((__u64)task, controls.cgroup_fd);
	node = BPF_CORE_READ(directory, f_inode, i_private);
	cgroup = BPF_CORE_READ(node, priv);
	cgroup_node = (__u64)node;
	cgroup_hierarchy = (__u64)BPF_CORE_READ(cgroup, root);
	return 0;
}

struct search {
	void *at;
	struct list_head *end;
	bool found;
};

static long ancestor_step(__u32 index, struct search *search)
{
	struct task_struct *task = search->at;
	__u32 pid = pid_number((__u64)BPF_CORE_READ(task, group_leader, thread_pid));

	if (!pid || pid == settings.own_pid)
		return 1;
	search->found = bpf_map_lookup_elem(&targets, &pid);
	search->at = BPF_CORE_READ(task, real_parent);
	return search->found ? 1 : 0;
}

/* A task is in one cgroup of each hierarchy. This leaves `at` on the one that matters. */
static long hierarchy_step(__u32 index, struct search *search)
{
	struct list_head *entry = search->at;
	struct cgrp_cset_link *link;
	struct cgroup *cgroup;

	search->at = entry = BPF_CORE_READ(entry, next);
	if (entry == search->end) {
		search->at = NULL;
		return 1;
	}
	link = (void *)entry - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);
	cgroup = BPF_CORE_READ(link, cgrp);
	if ((__u64)BPF_CORE_READ(cgroup, root) != cgroup_hierarchy)
		return 0;
	search->at = cgroup;
	return 1;
}

static long cgroup_step(__u32 index, struct search *search)
{
	struct cgroup *cgroup = search->at;

	search->found = (__u64)BPF_CORE_READ(cgroup, kn) == cgroup_node;
	search->at = BPF_CORE_READ(cgroup, self.parent, cgroup);
	return search->found || !search->at ? 1 : 0;
}

__noinline int is_in_scope(__u64 address)
{
	struct task_struct *task = (struct task_struct *)address;
	__u32 pid = pid_number((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
	struct search search = { task };

	/* A CPU's idle task has no pid, like those outside offcpu's namespace. */
	if (!pid || pid == settings.own_pid)
		return false;
	switch (settings.scope) {
	case SCOPE_THREADS:
		return !!scratch(&targets, pid_number((__u64)BPF_CORE_READ(task, thread_pid)));
	case SCOPE_PROCESSES:
		bpf_loop(MAX_ANCESTORS, ancestor_step, &search, 0);
		return search.found;
	case SCOPE_CGROUP:
		search.at = search.end = (void *)BPF_CORE_READ(task, cgroups) +
					 bpf_core_field_offset(struct css_set, cgrp_links);
		bpf_loop(MAX_CGROUP_STEPS, hierarchy_step, &search, 0);
		bpf_loop(MAX_CGROUP_STEPS, cgroup_step, &search, 0);
		return search.found;
	default:
		return true;
	}
}

static __always_inline bool is_target(struct task_struct *task)
{
	return is_in_scope(address_of(task));
}
