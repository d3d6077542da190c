/* Loads and attaches the BPF programs. Functions return 0 or a negative errno, in silence. */
#pragma once

#include "bpf/upstream_records.h"
#include "capture/options.h"

struct offcpu_bpf;

struct hooks {
	struct offcpu_bpf *bpf;
	volatile struct controls *controls;
	const volatile struct counters *counters;
	volatile struct sweep_controls *sweep;
	int ring_fd, mapping_events_fd;
	int connections_fd, peers_fd, sums_fds[2];
	GPtrArray *sample_links;
	GArray *sample_events; /* their descriptors */
};

int hooks_open(struct hooks *hooks, const struct capture_options *options);
void hooks_close(struct hooks *hooks);

/* Samples running threads at this rate from now on. */
int hooks_sample(struct hooks *hooks, u32 hz);

/* Attaches or detaches the hook on every system call's return, which times event loops. */
int hooks_watch_returns(struct hooks *hooks, bool wanted);

/* Passes over all tasks as `controls` says, and appends what that gives. */
int hooks_read(struct hooks *hooks, GByteArray *out);

/* Passes over the targets' sockets as `sweep` says, which adds to the sums for upstreams. */
int hooks_sweep(struct hooks *hooks);

int hooks_configure_walk(struct hooks *hooks, pid_t pid, const struct walk_config *config);
void hooks_forget_walk(struct hooks *hooks, pid_t pid);

/* Tells the hooks of offcpu's own pid namespace, and of the cgroup in `controls`. */
int hooks_learn_scope(struct hooks *hooks);

/* The name of the kernel's function at `address`, to be freed; or NULL. */
char *hooks_kernel_name(struct hooks *hooks, u64 address);

/* Whether that gives names at all. */
bool hooks_can_name_kernel(struct hooks *hooks);

/* Where a thread's return to a CPU is seen, in words. */
const char *hooks_resume_point(const struct hooks *hooks);

/* How often the kernel skipped a hook because it was running already. */
u64 hooks_skipped(const struct hooks *hooks);
