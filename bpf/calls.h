/* What the system call that a thread is in waits for. */
#pragma once

#include "bpf/files.h"
#include "bpf/x86_64.h"

#define POLL_OUT 0x4
#define P_PIDFD 3
#define MAX_POLLED 64
#define MAX_SELECTED 1024
#define TREE_DEPTH 16 /* a power of two */

struct polled {
	__s32 fd;
	__u16 events, revents;
};

/* A record in the making, with room for the arguments that lie in user memory. */
struct draft {
	struct wait_record record;
	union {
		struct user_regs registers;
		struct polled polled[MAX_POLLED];
		__u8 selected[2][MAX_SELECTED / 8]; /* to read, to write */
		__u64 tree[TREE_DEPTH];		    /* epoll items yet to be visited */
	};
	__u64 task, pending;
	bool in_loop; /* the call lies deeper than that of the thread's event loop */
};

SCRATCH(drafts, struct draft, CONTEXT_COUNT);

struct draft_loop {
	struct draft *draft;
};

static long poll_step(__u32 index, struct draft_loop *loop)
{
	struct draft *draft = loop->draft;
	struct polled *polled = &draft->polled[bounded(index, MAX_POLLED - 1)];
	__u32 flags = polled->events & POLL_OUT ? FILE_WRITING : 0;

	return file_add(&draft->record, draft->task, polled->fd, flags) ? 1 : 0;
}

static long select_step(__u32 fd, struct draft_loop *loop)
{
	struct draft *draft = loop->draft;
	__u64 byte = bounded(fd / 8, MAX_SELECTED / 8 - 1);
	__u32 reading = draft->selected[0][byte] >> fd % 8 & 1;
	__u32 writing = draft->selected[1][byte] >> fd % 8 & 1;

	if (!reading && !writing)
		return 0;
	return file_add(&draft->record, draft->task, (__s32)fd, writing ? FILE_WRITING : 0) ? 1 : 0;
}

static __always_inline void tree_push(struct draft *draft, struct rb_node *node)
{
	if (node)
		draft->tree[draft->pending++ % TREE_DEPTH] = (__u64)node;
}

static long epoll_step(__u32 index, struct draft_loop *loop)
{
	struct draft *draft = loop->draft;
	struct epitem *item;
	__u32 flags;

	if (!draft->pending)
		return 1;
	item = (struct epitem *)draft->tree[--draft->pending % TREE_DEPTH];
	tree_push(draft, BPF_CORE_READ(item, rbn.rb_left));
	tree_push(draft, BPF_CORE_READ(item, rbn.rb_right));
	flags = BPF_CORE_READ(item, event.events) & POLL_OUT ? FILE_WRITING : 0;
	return file_add(&draft->record, draft->task, BPF_CORE_READ(item, ffd.fd), flags) ? 1 : 0;
}

enum set_trait {
	SET_LISTENS = 1 << 0,
	SET_CAN_BE_WOKEN = 1 << 1,
	SET_AWAITS_PEER = 1 << 2,
	SET_AWAITS_CHILD = 1 << 3,
};

static long trait_step(__u32 index, struct draft_loop *loop)
{
	struct draft *draft = loop->draft;
	struct file_record *file = &draft->record.files[bounded(index, MAX_FILES - 1)];

	if (file->flags & FILE_LISTENER)
		draft->pending |= SET_LISTENS;
	else if (file->type == FILE_EVENTFD || file->flags & FILE_BOTH_ENDS)
		draft->pending |= SET_CAN_BE_WOKEN;
	else if (file->flags & FILE_PAIR && file->peer_pid == draft->record.header.pid)
		draft->pending |= SET_AWAITS_CHILD;
	else if (file->type >= FILE_PIPE && file->type <= FILE_PIDFD &&
		 !(file->flags & FILE_ACCEPTED))
		draft->pending |= SET_AWAITS_PEER;
	return 0;
}

/*
 * An event loop polls a listener, or a wake-up descriptor in a set that outlives its turns. The
 * sets of poll and select last one call, and libraries add a wake-up descriptor to them while they
 * wait for one reply. libuv runs a child to its end in a loop of its own, inside the real one. A
 * large epoll set is a loop's whatever its first items are.
 */
static __always_inline bool is_loop_set(struct draft_loop *loop, enum operand operand)
{
	struct draft *draft = loop->draft;

	draft->pending = 0;
	bpf_loop(draft->record.file_count, trait_step, loop, 0);
	if (draft->pending & SET_LISTENS) {
		draft->record.flags |= WAIT_LISTENS;
		return true;
	}
	if (operand != OPERAND_EPOLL)
		return !draft->in_loop && draft->pending == SET_CAN_BE_WOKEN;
	if (draft->record.flags & WAIT_MORE_FILES)
		return true;
	return !draft->in_loop &&
	       (draft->pending & (SET_CAN_BE_WOKEN | SET_AWAITS_CHILD)) == SET_CAN_BE_WOKEN;
}

__noinline int files_describe(struct draft *draft, __u32 operand)
{
	struct draft_loop loop = { draft };
	struct wait_record *record;
	struct eventpoll *set;
	struct file *file;
	__u64 *argument;

	if (!draft)
		return 0;
	record = &draft->record;
	argument = record->registers.value;
	switch (operand) {
	case OPERAND_FDS_0_1:
	case OPERAND_FDS_0_2:
		file_add(record, draft->task,
			 (__s32)(operand == OPERAND_FDS_0_1 ? argument[REG_ARG1]
							    : argument[REG_ARG2]),
			 0);
		__attribute__((fallthrough));
	case OPERAND_FD:
	case OPERAND_CONNECT:
		return file_add(record, draft->task, (__s32)argument[REG_ARG0], 0);
	case OPERAND_PIDFD:
		if (argument[REG_ARG0] == P_PIDFD)
			file_add(record, draft->task, (__s32)argument[REG_ARG1], 0);
		return 0;
	case OPERAND_POLL:
		bpf_loop(least(argument[REG_ARG1], MAX_POLLED), poll_step, &loop, 0);
		break;
	case OPERAND_SELECT:
		bpf_loop(least((__u32)argument[REG_ARG0], MAX_SELECTED), select_step, &loop, 0);
		break;
	case OPERAND_EPOLL:
		file = file_at(draft->task, argument[REG_ARG0]);
		set = BPF_CORE_READ(file, private_data);
		draft->pending = 0;
		tree_push(draft, BPF_CORE_READ(set, rbr.rb_root.rb_node));
		bpf_loop(MAX_FILES + 1, epoll_step, &loop, 0);
		break;
	default:
		return 0;
	}
	if (is_loop_set(&loop, operand))
		record->flags |= WAIT_LOOP;
	return 0;
}

/* A reading looks into another task, which only a program that may sleep can do. */
static __always_inline long user_read(void *to, __u64 size, __u64 from, struct task_struct *task,
				      enum context context)
{
	if (context == CONTEXT_READING)
		return bpf_copy_from_user_task(to, size, (void *)from, task, 0);
	return bpf_probe_read_user(to, size, (void *)from);
}

static __always_inline void path_read(struct path_record *path, __u64 from, __u64 size,
				      struct task_struct *task, enum context context)
{
	/* The string may end just before a page that is not there. */
	if (user_read(path->bytes, bounded(size, PATH_BYTES), from, task, context)) {
		size = PAGE_BYTES - from % PAGE_BYTES;
		user_read(path->bytes, bounded(size, PATH_BYTES), from, task, context);
	}
	path->size = least(size, PATH_BYTES);
	path->form = PATH_GIVEN;
}

/* The sets given to poll and select are intact in user memory until the call returns. */
static __always_inline void call_describe(struct draft *draft, struct task_struct *task,
					  enum context context)
{
	struct wait_record *record = &draft->record;
	enum operand operand = operand_of(record->syscall);
	__u64 *argument = record->registers.value, size;

	if (operand == OPERAND_POLL) {
		size = argument[REG_ARG1] * sizeof(struct polled);
		user_read(draft->polled, bounded(size, sizeof(draft->polled)), argument[REG_ARG0],
			  task, context);
	} else if (operand == OPERAND_SELECT) {
		size = bounded(((__u32)argument[REG_ARG0] + 7ULL) / 8, MAX_SELECTED / 8);
		__builtin_memset(draft->selected, 0, sizeof(draft->selected));
		user_read(draft->selected[0], size, argument[REG_ARG1], task, context);
		user_read(draft->selected[1], size, argument[REG_ARG2], task, context);
	} else if (operand >= OPERAND_PATH && operand <= OPERAND_CONNECT) {
		path_read(&record->path,
			  operand == OPERAND_PATH ? argument[REG_ARG0] : argument[REG_ARG1],
			  operand == OPERAND_CONNECT ? (__u32)argument[REG_ARG2] : PATH_BYTES, task,
			  context);
	}
	draft->task = address_of(task);
	files_describe(draft, operand);
}

static __always_inline __u64 viewpoint_digest(struct task_struct *task)
{
	const struct cred *user = task->cred;
	__u64 digest = (__u64)user->fsuid.val << 32 | user->fsgid.val;

	digest = walk_mix(digest, address_of(user->group_info));
	digest = walk_mix(digest, address_of(task->fs->root.dentry));
	return walk_mix(digest, address_of(task->fs->pwd.dentry));
}

/* A blank record of the thread, with its registers. */
static __always_inline struct draft *draft_begin(const struct thread_state *state,
						 struct task_struct *task, enum context context)
{
	struct draft *draft = scratch(&drafts, context);
	struct wait_record *record;

	if (!draft)
		return NULL;
	record = &draft->record;
	__builtin_memset(record, 0, offsetof(struct wait_record, name));
	__builtin_memset(&record->quota, 0, offsetof(struct quota_record, group.bytes));
	__builtin_memset(&record->path, 0, offsetof(struct path_record, bytes));
	record->header = state->identity;
	record->header.context = context;
	name_copy(record->name, task);
	registers_read(task, record, &draft->registers);
	record->viewpoint = viewpoint_digest(task);
	draft->in_loop = state->loop.key && record->registers.value[REG_SP] < state->loop.sp;
	return draft;
}

static __always_inline __u64 wait_record_size(const struct wait_record *record)
{
	return bounded(offsetof(struct wait_record, files) +
			       record->file_count * sizeof(struct file_record),
		       sizeof(*record));
}
