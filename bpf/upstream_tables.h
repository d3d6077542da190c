/* The targets' connections, their peers, and the sums of what has been waited for. */
#pragma once

#include "bpf/loops.h"
#include "bpf/upstream_records.h"

#define KNOWN_PORTS 4096
#define INET_WORDS 4
#define SOCK_STREAM 1
#define DNS_PORT 53

/* A sum holds lengths that agree in their first five bits. */
#define BUCKET_BITS 5

#define TABLE(name, kind, key_type, value_type, count) \
	struct {                                       \
		__uint(type, kind);                    \
		__uint(max_entries, count);            \
		__type(key, key_type);                 \
		__type(value, value_type);             \
	} name SEC(".maps")

/* Only TCP tells of a socket's end, so the rest are left to be pushed out. */
TABLE(connections, BPF_MAP_TYPE_LRU_HASH, __u64, struct connection, MAX_CONNECTIONS);
TABLE(peers, BPF_MAP_TYPE_LRU_HASH, __u64, struct file_record, MAX_PEERS);

/* User space empties one while the other fills. By a hash, as one word is the quickest key. */
TABLE(even_sums, BPF_MAP_TYPE_HASH, __u64, struct upstream_sum, MAX_UPSTREAM_SUMS);
TABLE(odd_sums, BPF_MAP_TYPE_HASH, __u64, struct upstream_sum, MAX_UPSTREAM_SUMS);

struct sweep_controls sweep;

/* By a peer's port, whether a connection may be in the table: most of the machine's are not. */
static __u8 known_ports[KNOWN_PORTS];

/* A tracepoint's pointers are typed, and can be followed without the cost of a call. */
#define SOCKET_READ(typed, pointer, field) \
	((typed) ? (pointer)->field : BPF_CORE_READ(pointer, field))

static __always_inline __u8 *known_port(struct sock *sock, bool typed)
{
	__u16 in_network_order = SOCKET_READ(typed, sock, __sk_common.skc_dport);
	__u64 port = bpf_ntohs(in_network_order);

	barrier_var(port);
	return &known_ports[port % KNOWN_PORTS];
}

/* A socket is allocated together with its inode. 0 for one that no process holds. */
static __always_inline __u64 inode_of(struct sock *sock, bool typed)
{
	struct socket_alloc *both;

	if (bpf_core_field_exists(sock->sk_ino))
		return SOCKET_READ(typed, sock, sk_ino);
	both = (struct socket_alloc *)SOCKET_READ(typed, sock, sk_socket);
	return both ? BPF_CORE_READ(both, vfs_inode.i_ino) : 0;
}

static __always_inline struct connection *connection_at(__u64 inode)
{
	return bpf_map_lookup_elem(&connections, &inode);
}

static __always_inline bool is_upstream(const struct file_record *file)
{
	if (file->flags & (FILE_LISTENER | FILE_ACCEPTED | FILE_PAIR))
		return false;
	return file->family == AF_UNIX ? file->socket_type != SOCK_DGRAM : file->peer_port;
}

static __always_inline __u64 peer_hash(__u16 port, const __u32 *words, int count)
{
	__u64 hash = port;

#pragma unroll
	for (int i = 0; i < count; i++)
		hash = (hash ^ hash >> 32 ^ words[i]) * 0x9e3779b97f4a7c15;
	return hash | 1;
}

/* The peer that a TCP socket is connecting to, if it is in the table already. Else 0. */
static __always_inline __u64 familiar_peer(struct sock *sock)
{
	__u32 address[INET_WORDS] = { 0 };
	__u64 hash;

	if (sock->__sk_common.skc_family == AF_INET)
		address[0] = sock->__sk_common.skc_daddr;
	else if (bpf_core_field_exists(sock->__sk_common.skc_v6_daddr))
		__builtin_memcpy(address, &sock->__sk_common.skc_v6_daddr, sizeof(address));
	hash = peer_hash(bpf_ntohs(sock->__sk_common.skc_dport), address, INET_WORDS);
	return bpf_map_lookup_elem(&peers, &hash) ? hash : 0;
}

static __always_inline __u64 peer_add(const struct file_record *file)
{
	const __u32 *words = (const __u32 *)file->unix_path;
	__u64 hash = file->family == AF_UNIX ? peer_hash(0, words, UNIX_PATH_BYTES / 4)
					     : peer_hash(file->peer_port, words, INET_WORDS);

	if (!bpf_map_lookup_elem(&peers, &hash))
		bpf_map_update_elem(&peers, &hash, file, BPF_ANY);
	return hash;
}

/* Puts a socket's peer in the table, and returns its hash. 0 if the socket is no upstream. */
__noinline __u64 peer_describe(__u64 address)
{
	struct sock *sock = (struct sock *)address;
	struct file_record file;

	__builtin_memset(&file, 0, sizeof(file));
	socket_describe(&file, address);
	/* An unconnected datagram socket is described by whoever has just sent to it. */
	if (!is_upstream(&file) ||
	    (file.family != AF_UNIX && !BPF_CORE_READ(sock, __sk_common.skc_dport)))
		return 0;
	*known_port(sock, false) = true;
	return peer_add(&file);
}

/* Looks at a socket once, so that one which is no upstream costs a look-up from then on. */
__noinline int connection_add(__u64 address, __u64 inode)
{
	struct sock *sock = (struct sock *)address;
	struct tcp_sock *tcp = (struct tcp_sock *)address;
	struct connection connection;

	__builtin_memset(&connection, 0, sizeof(connection));
	connection.peer = peer_describe(address);
	connection.is_tcp = BPF_CORE_READ(sock, sk_protocol) == IPPROTO_TCP;
	connection.expects_replies =
		BPF_CORE_READ(sock, sk_socket, type) != SOCK_DGRAM ||
		BPF_CORE_READ(sock, __sk_common.skc_dport) == bpf_htons(DNS_PORT);
	/* Its past tells a stream before a second send can. */
	if (connection.is_tcp &&
	    BPF_CORE_READ(tcp, data_segs_out) > 4ULL * BPF_CORE_READ(tcp, data_segs_in) + 2)
		connection.flags = UPSTREAM_STREAMING;
	return (int)bpf_map_update_elem(&connections, &inode, &connection, BPF_ANY);
}

static __always_inline __u16 length_bucket(__u64 length_ns)
{
	__u32 units = least(length_ns >> 10, ~0U);
	__u64 shift = bit_length(units >> BUCKET_BITS);

	return shift << BUCKET_BITS | units >> shift;
}

static __always_inline __u64 key_hash(const struct upstream_key *key)
{
	__u64 rest =
		(__u64)key->pid << 32 | (__u32)key->bucket << 16 | key->event << 8 | key->flags;

	return key->peer ^ rest * 0x9e3779b97f4a7c15;
}

static __always_inline struct upstream_sum *sum_at(__u32 side, __u64 hash)
{
	return side ? bpf_map_lookup_elem(&odd_sums, &hash)
		    : bpf_map_lookup_elem(&even_sums, &hash);
}

__noinline int sum_create(__u32 side, const struct upstream_key *key, __u32 thread)
{
	struct upstream_sum sum = { .thread = thread };
	__u64 hash;

	if (!key)
		return 0;
	sum.key = *key;
	hash = key_hash(key);
	if (side)
		return (int)bpf_map_update_elem(&odd_sums, &hash, &sum, BPF_NOEXIST);
	return (int)bpf_map_update_elem(&even_sums, &hash, &sum, BPF_NOEXIST);
}

/* This and the next are inlined because every reply pays for them, and returns are dear. */
static __always_inline int sum_add(const struct upstream_key *key, __u64 length_ns, __u64 fresh_ns,
				   __u32 thread)
{
	__u32 side = *(volatile __u32 *)&sweep.side;
	__u64 hash = key_hash(key);
	struct upstream_sum *sum = sum_at(side, hash);

	if (!sum) {
		sum_create(side, key, thread);
		sum = sum_at(side, hash);
	}
	if (!sum) {
		count(&counters.lost_records);
		return 0;
	}
	count(&sum->count);
	__sync_fetch_and_add(&sum->length_ns, length_ns);
	__sync_fetch_and_add(&sum->fresh_ns, fresh_ns);
	if (length_ns > sum->max_ns)
		sum->max_ns = length_ns;
	return 0;
}

/* Counts the wait that began at `since`, up to `now`. */
static __always_inline int connection_count(struct connection *connection, __u64 since, __u64 now,
					    __u32 flags)
{
	struct upstream_key key;
	__u64 fresh_ns;

	key = (struct upstream_key){ connection->peer, connection->pid,
				     length_bucket(time_between(since, now)), connection->event,
				     connection->flags | flags };
	fresh_ns = time_between(since > connection->given_until ? since : connection->given_until,
				now);
	connection->given_until = now;
	return sum_add(&key, time_between(since, now), fresh_ns, connection->thread);
}

static __always_inline void connection_claim(struct connection *connection,
					     const struct thread_state *state)
{
	connection->pid = state->identity.pid;
	connection->thread = state->identity.thread;
	connection->flags &= UPSTREAM_STREAMING;
	connection->flags |= state->loop.key ? UPSTREAM_FROM_LOOP : 0;
}

/* Whether silence on it is a wait, though no reply has come to prove that. */
static __always_inline bool awaits_reply(const struct connection *connection)
{
	return connection->expects_replies && !(connection->flags & UPSTREAM_STREAMING);
}
