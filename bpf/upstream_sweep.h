/* A pass over the targets' sockets: for requests still outstanding, and for clients that wait. */
#pragma once

#include "bpf/upstreams.h"

#define MAX_SWEPT_FILES (1 << 20)

struct swept {
	__u64 task;
	__u64 longest_client_ns;
	__u32 pid, thread;
	__u32 listeners;
};

/* By how many ticks TCP's last data came later than its last data went. */
static __always_inline __s32 received_later_by(struct tcp_sock *tcp)
{
	return (__s32)(BPF_CORE_READ(tcp, inet_conn.icsk_ack.lrcvtime) -
		       BPF_CORE_READ(tcp, lsndtime));
}

/*
 * A quick reply leaves in the tick of its request. Then the client's last segment tells: snd_wl1 is
 * where that began, which is the end of all received only if it was a bare acknowledgement.
 */
static __always_inline bool has_answered(struct tcp_sock *tcp)
{
	__s32 ticks = received_later_by(tcp);

	return BPF_CORE_READ(tcp, data_segs_out) &&
	       (ticks < 0 ||
		(!ticks && BPF_CORE_READ(tcp, snd_wl1) == BPF_CORE_READ(tcp, rcv_nxt)));
}

static __always_inline __u64 client_waited_ns(struct tcp_sock *tcp)
{
	if (!BPF_CORE_READ(tcp, data_segs_in) || has_answered(tcp))
		return 0;
	return ((__u32)bpf_jiffies64() - BPF_CORE_READ(tcp, inet_conn.icsk_ack.lrcvtime)) *
	       sweep.tick_ns;
}

/* TCP remembers enough to show what was outstanding before the window opened. */
static __always_inline void connection_seed(const struct swept *swept, struct tcp_sock *tcp,
					    __u64 inode, __u8 state)
{
	__u32 segments_in = BPF_CORE_READ(tcp, data_segs_in);
	bool has_asked = state == TCP_ESTABLISHED && BPF_CORE_READ(tcp, data_segs_out) &&
			 (!segments_in || received_later_by(tcp) < 0);
	struct connection *connection;

	if ((state != TCP_SYN_SENT && !has_asked) || connection_add((__u64)tcp, inode))
		return;
	connection = connection_at(inode);
	if (!connection)
		return;
	connection->pid = swept->pid;
	connection->thread = swept->thread;
	connection->event = state == TCP_SYN_SENT ? UPSTREAM_CONNECT : UPSTREAM_REQUEST;
	connection->flags |= UPSTREAM_CLIPPED | (segments_in ? UPSTREAM_DOUBTFUL : 0);
	connection->segments_in = segments_in;
	connection->sent_at = sweep.now;
}

static __always_inline void request_sweep(struct connection *connection, struct tcp_sock *tcp)
{
	struct upstream_key pending = { connection->peer, connection->pid,
					.event = UPSTREAM_PENDING };
	__u64 since = connection->sent_at;

	/* Processes can share a socket, and the kernel can skip a hook. */
	if (!since || !awaits_reply(connection) || connection->given_until >= sweep.now ||
	    (connection->is_tcp && connection->segments_in != BPF_CORE_READ(tcp, data_segs_in)))
		return;
	sum_add(&pending, time_between(since, sweep.now), 0, connection->thread);
	if (since < sweep.sent_before)
		connection_count(connection, since, sweep.now, UPSTREAM_OPEN);
}

/* Only TCP keeps times, so any other client may have waited for ever. */
static __always_inline void unix_sweep(struct swept *swept, __u64 address)
{
	struct unix_sock *local = (struct unix_sock *)address;

	if (BPF_CORE_READ(local, addr) && BPF_CORE_READ(local, peer))
		swept->longest_client_ns = ~0ULL;
}

__noinline int descriptor_sweep(struct swept *swept, __u32 fd)
{
	struct connection *connection;
	struct socket *socket;
	struct file *file;
	struct sock *sock;
	__u64 inode, waited_ns;
	__u8 state;

	if (!swept)
		return 0;
	file = file_at(swept->task, fd);
	if (!file || (BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) != S_IFSOCK)
		return 0;
	socket = BPF_CORE_READ(file, private_data);
	sock = BPF_CORE_READ(socket, sk);
	state = BPF_CORE_READ(sock, __sk_common.skc_state);
	inode = inode_of(sock, false);
	connection = connection_at(inode);
	if (connection && connection->peer) {
		sweep.connections += connection->pid == swept->pid;
		request_sweep(connection, (struct tcp_sock *)sock);
	} else if (state == TCP_LISTEN) {
		swept->listeners++;
	} else if (BPF_CORE_READ(sock, __sk_common.skc_family) == AF_UNIX) {
		unix_sweep(swept, (__u64)sock);
	} else if (BPF_CORE_READ(sock, sk_protocol) != IPPROTO_TCP) {
		return 0;
	} else if (BPF_CORE_READ(sock, sk_max_ack_backlog)) {
		waited_ns = client_waited_ns((struct tcp_sock *)sock);
		if (waited_ns > swept->longest_client_ns)
			swept->longest_client_ns = waited_ns;
	} else if (sweep.is_first && settings.scope != SCOPE_THREADS) {
		connection_seed(swept, (struct tcp_sock *)sock, inode, state);
	}
	return 0;
}

static long descriptor_step(__u32 fd, struct swept *swept)
{
	descriptor_sweep(swept, fd);
	return 0;
}

SEC("iter/task")
int on_sweep(struct bpf_iter__task *iterator)
{
	struct task_struct *task = iterator->task;
	struct thread_state *state;
	struct upstream_key key;
	struct swept swept;

	if (!task || (task->pid != task->tgid && settings.scope != SCOPE_THREADS))
		return 0;
	state = traced_state(task);
	if (!state)
		return 0;
	__builtin_memset(&swept, 0, sizeof(swept));
	swept.task = address_of(task);
	swept.pid = state->identity.pid;
	swept.thread = state->identity.thread;
	bpf_loop(least(BPF_CORE_READ(task, files, fdt, max_fds), MAX_SWEPT_FILES), descriptor_step,
		 &swept, 0);
	key = (struct upstream_key){ .pid = swept.pid, .event = UPSTREAM_LISTENER };
	if (swept.listeners)
		sum_add(&key, 0, 0, swept.thread);
	key.event = UPSTREAM_CLIENT;
	if (swept.longest_client_ns)
		sum_add(&key, swept.longest_client_ns, 0, swept.thread);
	return 0;
}
