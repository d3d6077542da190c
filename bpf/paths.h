/* Paths of files and cgroups, written into a record as components, innermost first. */
#pragma once

#include "bpf/state.h"

#define MAX_PATH_STEPS 48
#define COMPONENT_BYTES 256

/* Returns non-zero when there is no more room. */
__noinline int path_add(struct path_record *path, __u64 name)
{
	__u64 used;
	long size;

	if (!path)
		return 1;
	used = path->size;
	barrier_var(used);
	if (used > PATH_BYTES - COMPONENT_BYTES)
		return 1;
	size = bpf_probe_read_kernel_str(path->bytes + used, COMPONENT_BYTES, (void *)name);
	if (size <= 0)
		return 1;
	path->size = used + size;
	return 0;
}

struct path_walk {
	struct path_record *path;
	struct dentry *dentry;
	struct mount *mount;
};

static long path_step(__u32 index, struct path_walk *walk)
{
	struct dentry *dentry = walk->dentry, *parent = BPF_CORE_READ(dentry, d_parent);
	struct mount *mount = walk->mount, *outer = BPF_CORE_READ(mount, mnt_parent);

	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root) && outer != mount) {
		walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = outer;
		return 0;
	}
	if (dentry == parent || dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		walk->path->form = PATH_WALKED;
		return 1;
	}
	walk->dentry = parent;
	return path_add(walk->path, (__u64)BPF_CORE_READ(dentry, d_name.name)) ? 1 : 0;
}

static __always_inline void path_of_file(struct path_record *path, struct file *file)
{
	struct path_walk walk = {
		.path = path,
		.dentry = BPF_CORE_READ(file, f_path.dentry),
		.mount = (void *)BPF_CORE_READ(file, f_path.mnt) -
			 bpf_core_field_offset(struct mount, mnt),
	};

	path->form = PATH_CUT;
	bpf_loop(MAX_PATH_STEPS, path_step, &walk, 0);
}
