#include "capture/socket_table.h"

#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>

enum {
	COLUMN_LOCAL = 1,
	COLUMN_STATE = 3,
	COLUMN_INODE = 9
};

#define WORD_DIGITS 8

/* The kernel takes a second to list 40,000 UDP sockets, while records wait. */
#define MOST_ROWS 4096

struct in6_addr address_widened(int family, const void *address)
{
	struct in6_addr wide = { .s6_addr = { [10] = 0xff, [11] = 0xff } };

	if (family == AF_INET)
		memcpy(&wide.s6_addr32[3], address, sizeof(struct in_addr));
	else
		memcpy(&wide, address, sizeof(wide));
	return wide;
}

/* `local` is the address as words in hexadecimal, a colon, and the port. */
static struct bound_socket socket_of(const char *local, const char *inode)
{
	size_t digits = strcspn(local, ":"), count = MIN(digits / WORD_DIGITS, 4);
	struct bound_socket socket = { .inode = g_ascii_strtoull(inode, NULL, 10) };

	for (size_t i = 0; i < count; i++) {
		g_autofree char *word = g_strndup(local + i * WORD_DIGITS, WORD_DIGITS);

		socket.address.s6_addr32[i] = g_ascii_strtoull(word, NULL, 16);
	}
	if (count == 1)
		socket.address = address_widened(AF_INET, &socket.address);
	socket.port = g_ascii_strtoull(local + digits + !!local[digits], NULL, 16);
	return socket;
}

static void read_table(pid_t pid, bool is_udp, const char *family, GArray *sockets)
{
	g_autofree char *path =
		g_strdup_printf("/proc/%d/net/%s%s", pid, is_udp ? "udp" : "tcp", family);
	FILE *rows = fopen(path, "re");
	char line[512];

	if (!rows)
		return;
	for (int row = 0; row < MOST_ROWS && fgets(line, sizeof(line), rows); row++) {
		char *columns[COLUMN_INODE + 1], *rest = NULL;
		struct bound_socket socket;

		for (int i = 0; i <= COLUMN_INODE; i++)
			columns[i] = strtok_r(i ? NULL : line, " ", &rest);
		if (!row || !columns[COLUMN_INODE])
			continue;
		/* Listeners come first, and connections can be very many. */
		if (!is_udp && g_ascii_strtoull(columns[COLUMN_STATE], NULL, 16) != TCP_LISTEN)
			break;
		socket = socket_of(columns[COLUMN_LOCAL], columns[COLUMN_INODE]);
		g_array_append_val(sockets, socket);
	}
	fclose(rows);
}

GArray *bound_sockets(pid_t pid, bool is_udp)
{
	GArray *sockets = g_array_new(FALSE, FALSE, sizeof(struct bound_socket));

	read_table(pid, is_udp, "", sockets);
	read_table(pid, is_udp, "6", sockets);
	return sockets;
}
