#include "capture/listeners.h"

#include <ifaddrs.h>

#include "capture/socket_table.h"
#include "common/proc.h"

static bool is_of_interface(const struct in6_addr *address, const struct sockaddr *own)
{
	struct in6_addr wide;

	if (!own || (own->sa_family != AF_INET && own->sa_family != AF_INET6))
		return false;
	wide = own->sa_family == AF_INET
		       ? address_widened(AF_INET, &((const struct sockaddr_in *)own)->sin_addr)
		       : ((const struct sockaddr_in6 *)own)->sin6_addr;
	return IN6_ARE_ADDR_EQUAL(&wide, address);
}

static bool is_local(const struct in6_addr *address)
{
	bool found = IN6_IS_ADDR_LOOPBACK(address) ||
		     (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == IN_LOOPBACKNET);
	struct ifaddrs *all;

	if (found || getifaddrs(&all))
		return found;
	for (const struct ifaddrs *each = all; each; each = each->ifa_next)
		found |= is_of_interface(address, each->ifa_addr);
	freeifaddrs(all);
	return found;
}

/* A socket that is bound to all of IPv6 takes IPv4 too. */
static bool accepts(const struct in6_addr *bound, const struct in6_addr *address)
{
	return IN6_ARE_ADDR_EQUAL(bound, address) || IN6_IS_ADDR_UNSPECIFIED(bound) ||
	       (IN6_IS_ADDR_V4MAPPED(bound) && !bound->s6_addr32[3] &&
		IN6_IS_ADDR_V4MAPPED(address));
}

static u64 listening_inode(pid_t pid, const struct file_record *peer,
			   const struct in6_addr *address)
{
	g_autoptr(GArray) sockets = bound_sockets(pid, peer->socket_type == SOCK_DGRAM);

	for_each_item(struct bound_socket, socket, sockets)
		if (socket->port == peer->peer_port && accepts(&socket->address, address))
			return socket->inode;
	return 0;
}

pid_t listener_owner(pid_t pid, const struct file_record *socket)
{
	struct in6_addr address = address_widened(socket->family, socket->peer_address);
	u64 inode = is_local(&address) ? listening_inode(pid, socket, &address) : 0;
	g_autoptr(GArray) all = NULL;

	if (!inode)
		return 0;
	/* Newer processes first: a service manager may hold the listener too. */
	all = proc_list();
	for (guint i = all->len; i--;)
		if (proc_holds(g_array_index(all, pid_t, i), inode, false, false))
			return g_array_index(all, pid_t, i);
	return 0;
}
