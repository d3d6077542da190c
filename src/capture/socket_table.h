/* The sockets that wait for peers, from /proc/PID/net/tcp and its like. */
#pragma once

#include <netinet/in.h>

#include "common/base.h"

struct bound_socket {
	u64 inode;
	struct in6_addr address; /* in IPv6's form */
	u16 port;
};

/* An address of either family in IPv6's form. */
struct in6_addr address_widened(int family, const void *address);

/* A GArray of the TCP listeners, or UDP sockets, in that process's network namespace. IPv4 first.
 */
GArray *bound_sockets(pid_t pid, bool is_udp);
