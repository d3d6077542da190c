/* Times connecting, and each request from its last send to the first byte of its reply. */
#pragma once

#include "bpf/upstream_tables.h"

#define TCP_ESTABLISHED 1
#define TCP_FIN_WAIT1 4
#define TCP_FIN_WAIT2 5
#define TCP_CLOSE 7
#define SHUTDOWN_MASK 3

/* Sends that go on for this long without a reply are a stream. */
#define STREAM_NS 100000000

/* A send this small, this soon after an arrival, may only acknowledge it. */
#define ACKNOWLEDGEMENT_BYTES 64
#define ACKNOWLEDGEMENT_NS 50000000

/* A connection that is closed sooner after a send was not waiting for anything. */
#define LEAST_TIMEOUT_NS 20000000

/*
 * A TLS 1.3 server sends session tickets just as the first request goes out, and they pass for its
 * reply. So among the first arrivals on a connection that opened with enough bytes for a
 * ClientHello, data that follows a pause is a reply too, until one pause is too long for a ticket.
 */
#define LEAST_HELLO_BYTES 150
#define EARLY_ARRIVALS 6
#define LEAST_PAUSE_NS 2000000
#define LONGEST_TICKET_NS 50000000

/* NULL for another kind of socket. */
static __always_inline struct tcp_sock *tcp_of(const struct connection *connection,
					       struct sock *sock, bool typed)
{
	if (!connection->is_tcp)
		return NULL;
	return typed ? bpf_skc_to_tcp_sock(sock) : (struct tcp_sock *)sock;
}

/* TCP has just read the clock for this very segment, which spares the tracepoints a dear call. */
static __always_inline __u64 time_of(struct tcp_sock *tcp, bool typed)
{
	return tcp && typed ? tcp->tcp_clock_cache : bpf_ktime_get_ns();
}

/* The tracepoint comes after the send, by when a nearby peer may have answered. */
static __always_inline bool is_answered(const struct connection *connection, struct sock *sock,
					struct tcp_sock *tcp)
{
	if (!tcp)
		return sock->sk_receive_queue.qlen;
	return connection->arrived_at && connection->answered_until == tcp->write_seq;
}

static __always_inline void stream_note(struct connection *connection, __u64 now)
{
	/* A sweep has given the silence since the last send as a wait. */
	if (connection->given_until > connection->sent_at) {
		connection->event = UPSTREAM_ONE_WAY;
		connection_count(connection, connection->sent_at, now, 0);
	}
	connection->flags |= UPSTREAM_STREAMING;
}

static __always_inline int sent(struct sock *sock, __u64 size, bool typed)
{
	struct thread_state *state = traced_state(bpf_get_current_task_btf());
	struct connection *connection;
	struct tcp_sock *tcp;
	__u64 inode, now;

	if (!state)
		return 0;
	inode = inode_of(sock, typed);
	connection = connection_at(inode);
	if (!connection && inode && !connection_add(address_of(sock), inode))
		connection = connection_at(inode);
	if (!connection || !connection->peer || connection->event == UPSTREAM_CONNECT)
		return 0;
	tcp = tcp_of(connection, sock, typed);
	now = time_of(tcp, typed);
	if (now > controls.window_end || (typed && is_answered(connection, sock, tcp)))
		return 0;
	if (!connection->sent_at)
		connection->first_sent_at = now;
	else if (now > connection->first_sent_at + STREAM_NS)
		stream_note(connection, now);
	connection_claim(connection, state);
	if (size <= ACKNOWLEDGEMENT_BYTES && now - connection->arrived_at < ACKNOWLEDGEMENT_NS)
		connection->flags |= UPSTREAM_DOUBTFUL;
	if (tcp)
		connection->segments_in = SOCKET_READ(typed, tcp, data_segs_in);
	connection->event = UPSTREAM_REQUEST;
	connection->sent_at = now;
	return 0;
}

/* When the wait that an early arrival ends began, or 0. */
static __always_inline __u64 early_arrival(struct connection *connection, struct tcp_sock *tcp,
					   __u64 now, bool typed)
{
	__u64 since = connection->sent_at ?: connection->arrived_at;
	__u64 pause_ns = time_between(since, now);

	connection->early_arrivals--;
	if (pause_ns > LONGEST_TICKET_NS || SOCKET_READ(typed, tcp, bytes_sent) < LEAST_HELLO_BYTES)
		connection->early_arrivals = 0;
	return connection->sent_at || pause_ns > LEAST_PAUSE_NS ? since : 0;
}

/* Runs wherever data is delivered: in a soft interrupt, or as the sender. */
static __always_inline int arrived(struct sock *sock, bool typed)
{
	struct connection *connection;
	struct tcp_sock *tcp;
	__u64 now, since;

	if (!*known_port(sock, typed))
		return 0;
	connection = connection_at(inode_of(sock, typed));
	if (!connection || !connection->peer || connection->event == UPSTREAM_CONNECT)
		return 0;
	tcp = tcp_of(connection, sock, typed);
	now = time_of(tcp, typed);
	since = connection->sent_at;
	if (now > controls.window_end)
		return 0;
	if (tcp && typed)
		connection->answered_until = tcp->write_seq;
	if (tcp && connection->early_arrivals)
		since = early_arrival(connection, tcp, now, typed);
	connection->sent_at = 0;
	connection->arrived_at = now;
	connection->expects_replies = true;
	connection->flags &= ~(UPSTREAM_STREAMING | UPSTREAM_DOUBTFUL);
	return since ? connection_count(connection, since, now, 0) : 0;
}

/* An accepted TCP socket inherits its listener's backlog. Most of a server's traffic ends here. */
#define IS_ACCEPTED(sock) ((sock)->sk_protocol == IPPROTO_TCP && (sock)->sk_max_ack_backlog)

SEC("tp_btf/sock_send_length")
int on_send(__u64 *arguments)
{
	struct sock *sock = (struct sock *)arguments[0];
	int size = (int)arguments[1];

	return size <= 0 || IS_ACCEPTED(sock) ? 0 : sent(sock, size, true);
}

SEC("tp_btf/sk_data_ready")
int on_arrival(__u64 *arguments)
{
	return arrived((struct sock *)arguments[0], true);
}

/* These two are for kernels without those tracepoints. */
SEC("kprobe/security_socket_sendmsg")
int on_send_kprobe(struct user_regs *registers)
{
	struct socket *socket = (struct socket *)probed_argument(registers, 0);

	return sent(BPF_CORE_READ(socket, sk), (__u32)probed_argument(registers, 2), false);
}

SEC("kprobe/sock_def_readable")
int on_arrival_kprobe(struct user_regs *registers)
{
	return arrived((struct sock *)probed_argument(registers, 0), false);
}

static __always_inline void connect_begin(struct sock *sock, __u64 inode)
{
	struct thread_state *state = traced_state(bpf_get_current_task_btf());
	struct connection connection;

	if (!state)
		return;
	__builtin_memset(&connection, 0, sizeof(connection));
	/* A proxy may connect for each request, and describing a socket takes a dozen calls. */
	connection.peer = familiar_peer(sock) ?: peer_describe(address_of(sock));
	connection.is_tcp = connection.expects_replies = true;
	connection_claim(&connection, state);
	connection.event = UPSTREAM_CONNECT;
	connection.sent_at = bpf_ktime_get_ns();
	bpf_map_update_elem(&connections, &inode, &connection, BPF_ANY);
}

/* After shutdown() of the sending half alone, the reply can still come. */
static __always_inline bool can_receive(struct sock *sock, int state)
{
	return (state == TCP_FIN_WAIT1 || state == TCP_FIN_WAIT2) &&
	       sock->sk_shutdown != SHUTDOWN_MASK;
}

SEC("tp_btf/inet_sock_set_state")
int on_tcp_state(__u64 *arguments)
{
	struct sock *sock = (struct sock *)arguments[0];
	struct tcp_sock *tcp = (struct tcp_sock *)address_of(sock);
	int state = (int)arguments[2];
	struct connection *connection;
	__u64 inode, now, since;

	if (sock->sk_protocol != IPPROTO_TCP || IS_ACCEPTED(sock) || can_receive(sock, state))
		return 0;
	inode = inode_of(sock, true);
	if (state == TCP_SYN_SENT && inode) {
		connect_begin(sock, inode);
		return 0;
	}
	connection = *known_port(sock, true) ? connection_at(inode) : NULL;
	if (!connection)
		return 0;
	since = connection->sent_at;
	now = since ? least(bpf_ktime_get_ns(), controls.window_end) : 0;
	connection->sent_at = 0;
	/* A reply that comes together with the peer's FIN changes the state first. */
	if (since && (state == TCP_ESTABLISHED ||
		      connection->segments_in != BPF_CORE_READ(tcp, data_segs_in)))
		connection_count(connection, since, now, 0);
	else if (since && awaits_reply(connection) && now > since + LEAST_TIMEOUT_NS)
		connection_count(connection, since, now, UPSTREAM_ABANDONED);
	connection->event = UPSTREAM_REQUEST;
	connection->early_arrivals = state == TCP_ESTABLISHED ? EARLY_ARRIVALS : 0;
	if (state == TCP_CLOSE || sock->sk_shutdown == SHUTDOWN_MASK)
		bpf_map_delete_elem(&connections, &inode);
	return 0;
}
