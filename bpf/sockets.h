/* What a socket is connected to. */
#pragma once

#include "bpf/tasks.h"

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define SOCK_DGRAM 2
#define IPPROTO_TCP 6
#define TCP_SYN_SENT 2
#define TCP_LISTEN 10
#define SOCK_BINDADDR_LOCK 4
#define SOCK_BINDPORT_LOCK 8
#define IPV4_SOURCE_OFFSET 12
#define IPV6_SOURCE_OFFSET 8

static __always_inline void unix_describe(struct file_record *out, struct sock *sock)
{
	struct unix_sock *local = (struct unix_sock *)sock;
	struct unix_sock *peer = (struct unix_sock *)BPF_CORE_READ(local, peer);
	struct unix_address *name = BPF_CORE_READ(peer, addr), *own = BPF_CORE_READ(local, addr);

	out->peer_pid = pid_number((__u64)BPF_CORE_READ(sock, sk_peer_pid));
	if (!name && own) {
		name = own;
		out->flags |= peer ? FILE_ACCEPTED : 0;
		out->flags |= !peer && out->socket_type == SOCK_DGRAM ? FILE_LISTENER : 0;
	}
	if (name) {
		__u64 size = BPF_CORE_READ(name, len) - sizeof(short);

		bpf_probe_read_kernel(out->unix_path, bounded(size, UNIX_PATH_BYTES),
				      (void *)name + sizeof(short) +
					      bpf_core_field_offset(struct unix_address, name));
	} else if (peer || !(out->flags & FILE_LISTENER)) {
		out->flags |= FILE_PAIR;
		out->inode = BPF_CORE_READ((struct sock *)peer, sk_socket, file, f_inode, i_ino);
	}
}

/* An unconnected datagram socket has no peer, but what it has just received has a sender. */
static __always_inline void sender_describe(struct file_record *out, struct sock *sock)
{
	struct sk_buff *packet = BPF_CORE_READ(sock, sk_receive_queue.next);
	unsigned char *head = BPF_CORE_READ(packet, head);
	unsigned char *ip = head + BPF_CORE_READ(packet, network_header);
	__u16 port = 0;
	__u8 version = 0;

	bpf_probe_read_kernel(&port, sizeof(port), head + BPF_CORE_READ(packet, transport_header));
	bpf_probe_read_kernel(&version, sizeof(version), ip);
	out->peer_port = bpf_ntohs(port);
	out->family = version >> 4 == 4 ? AF_INET : AF_INET6;
	if (out->family == AF_INET)
		bpf_probe_read_kernel(out->peer_address, 4, ip + IPV4_SOURCE_OFFSET);
	else
		bpf_probe_read_kernel(out->peer_address, 16, ip + IPV6_SOURCE_OFFSET);
}

static __always_inline void inet_describe(struct file_record *out, struct sock *sock)
{
	out->local_port = BPF_CORE_READ(sock, __sk_common.skc_num);
	out->peer_port = bpf_ntohs(BPF_CORE_READ(sock, __sk_common.skc_dport));
	if (out->family == AF_INET)
		bpf_core_read(out->peer_address, 4, &sock->__sk_common.skc_daddr);
	else if (bpf_core_field_exists(sock->__sk_common.skc_v6_daddr))
		bpf_core_read(out->peer_address, 16, &sock->__sk_common.skc_v6_daddr);

	if (BPF_CORE_READ(sock, sk_protocol) == IPPROTO_TCP) {
		out->bytes_sent = BPF_CORE_READ((struct tcp_sock *)sock, bytes_sent);
		/* An accepted socket inherits its listener's backlog; a client has none. */
		if (out->peer_port && BPF_CORE_READ(sock, sk_max_ack_backlog))
			out->flags |= FILE_ACCEPTED;
	} else if (!out->peer_port) {
		if (BPF_CORE_READ_BITFIELD_PROBED(sock, sk_userlocks) &
		    (SOCK_BINDADDR_LOCK | SOCK_BINDPORT_LOCK))
			out->flags |= FILE_LISTENER;
		else if (out->flags & FILE_READY)
			sender_describe(out, sock);
	}
}

__noinline int socket_describe(struct file_record *out, __u64 address)
{
	struct sock *sock = (struct sock *)address;
	__u8 state = BPF_CORE_READ(sock, __sk_common.skc_state);

	if (!out)
		return 0;
	out->type = FILE_SOCKET;
	out->family = BPF_CORE_READ(sock, __sk_common.skc_family);
	out->socket_type = BPF_CORE_READ(sock, sk_socket, type);
	out->flags |= (state == TCP_LISTEN ? FILE_LISTENER : 0) |
		      (state == TCP_SYN_SENT ? FILE_CONNECTING : 0) |
		      (BPF_CORE_READ(sock, sk_receive_queue.qlen) ? FILE_READY : 0);
	if (out->family == AF_UNIX)
		unix_describe(out, sock);
	else if (out->family == AF_INET || out->family == AF_INET6)
		inet_describe(out, sock);
	return 0;
}
