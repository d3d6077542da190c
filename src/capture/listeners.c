#include "capture/listeners.h"

#include <ifaddrs.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>

#include "capture/proc.h"

/* The columns of /proc/net/tcp and its like. */
enum {
	COLUMN_LOCAL = 1,
	COLUMN_STATE = 3,
	COLUMN_INODE = 9
};

#define WORD_DIGITS 8

/* Every address is compared in its IPv6 form. */
static struct in6_addr widened(int family, const void *address)
{
	struct in6_addr wide = { .s6_addr = { [10] = 0xff, [11] = 0xff } };

	if (family == AF_INET)
		memcpy(&wide.s6_addr32[3], address, sizeof(struct in_addr));
	else
		memcpy(&wide, address, sizeof(wide));
	return wide;
}

static bool is_of_interface(const struct in6_addr *address, const struct sockaddr *own)
{
	struct in6_addr wide;

	if (!own || (own->sa_family != AF_INET && own->sa_family != AF_INET6))
		return false;
	wide = own->sa_family == AF_INET
		       ? widened(AF_INET, &((const struct sockaddr_in *)own)->sin_addr)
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

/* `bound` is the address as words in hexadecimal, a colon, and the port. */
static bool accepts(const char *bound, const struct in6_addr *address, u16 port)
{
	size_t digits = strcspn(bound, ":"), count = MIN(digits / WORD_DIGITS, 4);
	struct in6_addr words = { 0 };

	if (!bound[digits] || g_ascii_strtoull(bound + digits + 1, NULL, 16) != port)
		return false;
	for (size_t i = 0; i < count; i++) {
		g_autofree char *word = g_strndup(bound + i * WORD_DIGITS, WORD_DIGITS);

		words.s6_addr32[i] = g_ascii_strtoull(word, NULL, 16);
	}
	if (IN6_IS_ADDR_UNSPECIFIED(&words))
		return true;
	words = widened(count == 1 ? AF_INET : AF_INET6, &words);
	return IN6_ARE_ADDR_EQUAL(&words, address);
}

static u64 listening_inode(pid_t pid, const char *table, const struct in6_addr *address, u16 port)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/net/%s", pid, table);
	bool is_tcp = g_str_has_prefix(table, "tcp");
	FILE *rows = fopen(path, "re");
	char line[512];
	u64 inode = 0;

	if (!rows)
		return 0;
	for (int row = 0; !inode && fgets(line, sizeof(line), rows); row++) {
		char *columns[COLUMN_INODE + 1], *rest = NULL;

		for (int i = 0; i <= COLUMN_INODE; i++)
			columns[i] = strtok_r(i ? NULL : line, " ", &rest);
		if (!row || !columns[COLUMN_INODE])
			continue;
		/* Listeners come first, and connections can be very many. */
		if (is_tcp && g_ascii_strtoull(columns[COLUMN_STATE], NULL, 16) != TCP_LISTEN)
			break;
		if (accepts(columns[COLUMN_LOCAL], address, port))
			inode = g_ascii_strtoull(columns[COLUMN_INODE], NULL, 10);
	}
	fclose(rows);
	return inode;
}

pid_t listener_owner(pid_t pid, const struct file_record *socket)
{
	struct in6_addr address = widened(socket->family, socket->peer_address);
	bool is_udp = socket->socket_type == SOCK_DGRAM;
	g_autoptr(GArray) all = NULL;
	u64 inode = 0;

	if (!is_local(&address))
		return 0;
	if (IN6_IS_ADDR_V4MAPPED(&address))
		inode = listening_inode(pid, is_udp ? "udp" : "tcp", &address, socket->peer_port);
	inode = inode
			?: listening_inode(pid, is_udp ? "udp6" : "tcp6", &address,
					   socket->peer_port);
	if (!inode)
		return 0;
	/* Newer processes first: a service manager may hold the listener too. */
	all = proc_list();
	for (guint i = all->len; i--;)
		if (proc_holds(g_array_index(all, pid_t, i), inode, false, false))
			return g_array_index(all, pid_t, i);
	return 0;
}
