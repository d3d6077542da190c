/* All that the BPF programs share with user space: settings, counters and records. */
#pragma once

#include "common/x86_64.h"
#include "runtimes/walk.h"

#define NAME_BYTES 16
#define MAX_SYSCALLS 512
#define MAX_KERNEL_FRAMES 48
#define MAX_STACK_BYTES (64 * 1024)
#define MAX_FILES 16
#define PATH_BYTES 512
#define COMMAND_BYTES 256
#define UNIX_PATH_BYTES 108
#define AFFINITY_WORDS 4
#define TURN_BUCKETS 24 /* bucket n counts turns under 2^(n + 10) ns; the last has no limit */
#define RED_ZONE_BYTES 128

/* Where a system call's arguments name what it waits for. */
enum operand {
	OPERAND_NONE,
	OPERAND_FD,
	OPERAND_FDS_0_1,
	OPERAND_FDS_0_2,
	OPERAND_PIDFD, /* the second argument, if the first says so */
	OPERAND_PATH,
	OPERAND_PATH_AT,
	OPERAND_CONNECT,
	OPERAND_POLL, /* this and the rest wait on a set of descriptors */
	OPERAND_SELECT,
	OPERAND_EPOLL,
};

enum scope {
	SCOPE_PROCESSES, /* with their descendants */
	SCOPE_THREADS,
	SCOPE_CGROUP, /* with those below it */
	SCOPE_MACHINE,
};

enum seeding {
	SEED_NOTHING,
	SEED_LIST,  /* a reading gives only the pid of each target, as a bare __u32 */
	SEED_TRACE, /* it starts to trace the targets that it meets */
	SEED_MOVES, /* it also drops what has left the cgroup, and gives only the changes */
};

/* Fixed before the programs load. */
struct settings {
	__u32 scope;
	__u32 own_pid;
	__u64 stall_ns;
	__u64 stack_cost_ns; /* a second divided by the stack rate */
	__u64 burst_ns;
	__u64 step_shift; /* the threshold doubles with each 2^step_shift ns of debt */
	__u8 operands[MAX_SYSCALLS];
};

/* What user space changes while they run. */
struct controls {
	__u64 window_end; /* no time after it is counted */
	__u64 sample_period_ns;
	__u64 describe_before; /* a reading describes the waits that began before this time... */
	__u32 describe_most;   /* ...but no more than this many */
	__u32 seeding;
	__u32 launch_pid; /* traced from its exec on */
	__u32 cgroup_fd;
	__u32 window_open;
};

struct counters {
	__u64 lost_records;
	__u64 lost_threads;	      /* the kernel had no room for their state */
	__u64 lost_execs, lost_exits; /* among the lost records */
	__u64 lost_exit_ns;	      /* what those threads lived after they were last read */
	__u64 gaps;		      /* events that a hook missed, or that came out of order */
	__u64 first_began;	      /* when tracing the first thread did */
	__u64 threshold_ns;	      /* the highest so far */
	__u64 moves;		      /* into or out of the target cgroup */
};

/* A question to the kernel, and its answer: "name", "name [module]", or the address again. */
struct kernel_name {
	__u64 address; /* 0 for that of some function which every kernel has */
	char text[256];
};

enum record_kind {
	RECORD_FORK,
	RECORD_EXEC,
	RECORD_EXIT, /* or it has left the target cgroup */
	RECORD_MOVE, /* to another cgroup: a bare header */
	RECORD_READING,
	RECORD_BLOB, /* blobs, a walk and pages come before the wait or sample they belong to */
	RECORD_WALK,
	RECORD_PAGE,
	RECORD_WAIT,
	RECORD_OPEN_WAIT, /* from a reading, so without pages or a walk */
	RECORD_SAMPLE,
	RECORD_LOOP,
	RECORD_STALL,
	RECORD_MAPPING, /* these two are made in user space, from perf's records */
	RECORD_UNMAP_ALL,
};

/* Times are CLOCK_MONOTONIC, and pids are as offcpu's own namespace sees them. */
struct record_header {
	__u64 time;
	__u16 kind;
	__u16 context; /* for the BPF side's own use, as is `birth` */
	__u32 birth;
	__u32 size;
	__u32 thread; /* never reused, unlike a tid */
	__u32 pid, tid;
};

enum phase {
	PHASE_ON_CPU,
	PHASE_RUNNABLE,
	PHASE_BLOCKED,
};

struct thread_totals {
	__u64 on_cpu_ns, runqueue_ns, blocked_ns;
	__u64 preempted_ns, throttled_ns; /* parts of runqueue_ns; the rest is wake-up delay */
	__u64 lost_ns;			  /* waits that were due a stack and got none */
	__u64 waits, preemptions;
};

/* A turn of an event loop. */
struct turn {
	__u64 start;
	__u64 on_cpu_ns, runqueue_ns, blocked_ns;
	__u32 kept_waiting; /* descriptors that were ready meanwhile */
	__u32 unused;
};

/* RECORD_FORK, RECORD_EXIT and RECORD_READING: a thread, with its totals up to `time`. */
struct thread_record {
	struct record_header header;
	__u32 parent_pid;
	__u32 phase;
	__u32 sequence; /* changes whenever the thread leaves or gets a CPU */
	__u32 cpu;
	__u64 began; /* when tracing it did */
	__u64 migrations;
	__u64 queued_ns; /* the part of an open wait spent waiting for a CPU */
	struct thread_totals totals;
	struct turn turn; /* the one in progress, if its start is not 0 */
	__u32 turns[TURN_BUCKETS];
	__u64 affinity[AFFINITY_WORDS];
	char name[NAME_BYTES];
};

struct exec_record {
	struct record_header header;
	char name[NAME_BYTES];
	char command[COMMAND_BYTES]; /* arguments, each ended by a NUL; `size` says how much */
};

struct blob_record {
	struct record_header header;
	__u64 serial;
	struct walk_blob blob;
};

struct walk_record {
	struct record_header header;
	struct walk_result result;
};

struct page_record {
	struct record_header header;
	__u64 address;
	__u8 bytes[PAGE_BYTES];
};

struct loop_record {
	struct record_header header;
	__u64 key; /* threads of one process that share a key take turns at one loop */
};

struct stall_record {
	struct record_header header;
	struct turn turn;
};

enum file_type {
	FILE_OTHER,
	FILE_REGULAR, /* directories and block devices too */
	FILE_TERMINAL,
	FILE_DEVICE,
	FILE_PIPE,
	FILE_SOCKET,
	FILE_PIDFD,
	FILE_EVENTFD,
	FILE_TIMERFD,
	FILE_SIGNALFD,
	FILE_INOTIFY,
};

enum file_flag {
	FILE_WRITING = 1 << 0, /* polled for room to write */
	FILE_LISTENER = 1 << 1,
	FILE_ACCEPTED = 1 << 2,
	FILE_CONNECTING = 1 << 3,
	FILE_PAIR = 1 << 4,	 /* an unnamed socket pair */
	FILE_BOTH_ENDS = 1 << 5, /* of a pipe or pair, in this process */
	FILE_READY = 1 << 6,	 /* a socket that holds data */
};

struct file_record {
	__s32 fd;
	__u8 type, flags;
	__u8 family, socket_type;
	__u64 inode; /* for a socket pair, the other end's */
	__u64 bytes_sent;
	__u32 peer_pid; /* of a pidfd or a Unix socket */
	__u16 local_port, peer_port;
	union {
		__u8 peer_address[16];
		char unix_path[UNIX_PATH_BYTES];
	};
};

enum path_form {
	PATH_NONE,
	PATH_GIVEN,  /* the string that the program passed */
	PATH_WALKED, /* components, innermost first, each ended by a NUL */
	PATH_CUT,    /* the same, without the outermost */
};

struct path_record {
	__u32 form, size;
	char bytes[PATH_BYTES];
};

struct quota_record {
	__u64 quota_ns, period_ns, times_exhausted;
	struct path_record group;
};

/* A task that had a part in a wait. */
struct task_record {
	__u32 pid, tid;
	char name[NAME_BYTES];
};

enum wait_flag {
	WAIT_PREEMPTED = 1 << 0,
	WAIT_THROTTLED = 1 << 1,
	WAIT_UNINTERRUPTIBLE = 1 << 2,
	WAIT_STOPPED = 1 << 3,
	WAIT_IO = 1 << 4,
	WAIT_CLIPPED = 1 << 5,	 /* open at an edge of the window */
	WAIT_WOKEN = 1 << 6,	 /* by `waker` */
	WAIT_INTERRUPT = 1 << 7, /* woke it: `waker` only happened to be running */
	WAIT_IN_TURN = 1 << 8,	 /* it holds up an event loop */
	WAIT_LOOP = 1 << 9,	 /* it is an event loop's own */
	WAIT_MORE_FILES = 1 << 10,
	WAIT_LISTENS = 1 << 11, /* one of its files is a listener */
	WAIT_BRIEF = 1 << 12,	/* a reading has described it, and the record ends at `kernel` */
	WAIT_KERNEL_THREAD = 1 << 15,
};

/* RECORD_WAIT, RECORD_OPEN_WAIT and RECORD_SAMPLE. Only `file_count` files are sent. */
struct wait_record {
	struct record_header header;
	__u64 start, blocked_ns, runqueue_ns;
	__u64 weight_ns; /* the time that it stands for: its own length unless it was sampled */
	__u32 flags;
	__u32 sequence;
	__s32 syscall; /* -1 outside one */
	__s32 waker_syscall;
	__u32 polled_child; /* the pid given to a wait call just before */
	__u16 kernel_depth, language_depth;
	__u32 file_count;
	__u32 runs;	 /* how often it has been given a CPU, as in /proc */
	__u64 stack_end; /* 0 if the thread has no user stack */
	__u64 viewpoint; /* a digest of its user, root and directory */
	struct task_record waker,
		holder; /* the holder had the CPU while this thread waited for it */
	char name[NAME_BYTES];
	struct registers registers;
	__u64 kernel[MAX_KERNEL_FRAMES];
	struct quota_record quota; /* if throttled */
	struct path_record path;
	struct file_record files[MAX_FILES];
};

/* The part of the user stack that is copied for a record. */
static inline __u64 stack_copy_start(const struct wait_record *record)
{
	return record->registers.value[REG_SP] - RED_ZONE_BYTES;
}

static inline __u64 stack_copy_end(const struct wait_record *record)
{
	__u64 start = stack_copy_start(record);

	return record->stack_end - start < MAX_STACK_BYTES ? record->stack_end
							   : start + MAX_STACK_BYTES;
}
