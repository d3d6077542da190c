/*
 * descriptors KIND CALL [PATH]: waits ten times with CALL for a byte from a slow child, over a
 * descriptor of that KIND. Prints the peer's address where it has one.
 */
#include "scenario.h"

#include <netdb.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define ROUNDS 10

static const char *path;
static int ours, theirs;

static int bound_socket(const char *host, int type)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = type }, *address;

	if (getaddrinfo(host, "0", &hints, &address))
		errx(1, "bad address %s", host);
	int fd = must(socket(address->ai_family, type, 0));
	must(bind(fd, address->ai_addr, address->ai_addrlen));
	freeaddrinfo(address);
	return fd;
}

/* Connects `fd` to the address of `peer`, and returns that port. */
static int connect_to(int fd, int peer)
{
	struct sockaddr_in6 address = { 0 };
	socklen_t length = sizeof(address);

	must(getsockname(peer, (struct sockaddr *)&address, &length));
	must(connect(fd, (struct sockaddr *)&address, length));
	return ntohs(address.sin6_port);
}

static int tcp(const char *host)
{
	int listener = bound_socket(host, SOCK_STREAM);

	must(listen(listener, 1));
	ours = bound_socket(host, SOCK_STREAM);
	int port = connect_to(ours, listener);
	theirs = must(accept(listener, NULL, NULL));
	close(listener);
	return port;
}

static void tcp4(void)
{
	printf("127.0.0.1:%d\n", tcp("127.0.0.1"));
}

static void tcp6(void)
{
	printf("[::1]:%d\n", tcp("::1"));
}

static void udp(void)
{
	ours = bound_socket("127.0.0.1", SOCK_DGRAM);
	theirs = bound_socket("127.0.0.1", SOCK_DGRAM);
	connect_to(theirs, ours);
	printf("127.0.0.1:%d\n", connect_to(ours, theirs));
}

static void unix_path(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int listener = must(socket(AF_UNIX, SOCK_STREAM, 0));

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	must(bind(listener, (struct sockaddr *)&address, sizeof(address)));
	must(listen(listener, 1));
	ours = must(socket(AF_UNIX, SOCK_STREAM, 0));
	must(connect(ours, (struct sockaddr *)&address, sizeof(address)));
	theirs = must(accept(listener, NULL, NULL));
	close(listener);
	puts(path);
}

static void unnamed_pipe(void)
{
	int ends[2];

	must(pipe(ends));
	ours = ends[0];
	theirs = ends[1];
}

static void fifo(void)
{
	must(mkfifo(path, 0600));
	theirs = must(open(path, O_RDWR));
	ours = must(open(path, O_RDONLY));
}

static void socket_pair(void)
{
	int ends[2];

	must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	ours = ends[0];
	theirs = ends[1];
}

FRAME void with_read(void)
{
	char byte;

	must(read(ours, &byte, 1)); /* mark: read */
}

FRAME void with_poll(void)
{
	struct pollfd wanted[] = { { .fd = -1 }, { .fd = ours, .events = POLLIN } };

	must(poll(wanted, 2, -1)); /* mark: poll */
	with_read();
}

FRAME void with_ppoll(void)
{
	struct pollfd wanted = { .fd = ours, .events = POLLIN };

	must(ppoll(&wanted, 1, &(struct timespec){ .tv_sec = 60 }, NULL)); /* mark: ppoll */
	with_read();
}

FRAME void with_select(void)
{
	fd_set wanted;

	FD_ZERO(&wanted);
	FD_SET(ours, &wanted);
	must(select(ours + 1, &wanted, NULL, NULL, NULL)); /* mark: select */
	with_read();
}

FRAME void with_epoll(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int set = must(epoll_create1(0));

	must(epoll_ctl(set, EPOLL_CTL_ADD, ours, &event));
	must(epoll_wait(set, &event, 1, -1)); /* mark: epoll */
	close(set);
	with_read();
}

static const struct scenario kinds[] = {
	{ "tcp4", tcp4 },
	{ "tcp6", tcp6 },
	{ "udp", udp },
	{ "unix", unix_path },
	{ "fifo", fifo },
	{ "pipe", unnamed_pipe },
	{ "socketpair", socket_pair },
};

static const struct scenario calls[] = {
	{ "read", with_read },	   { "poll", with_poll },   { "ppoll", with_ppoll },
	{ "select", with_select }, { "epoll", with_epoll },
};

static int produce(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		sleep_ms(20);
		must(write(STDOUT_FILENO, "x", 1));
	}
	return 0;
}

int main(int argc, char **argv)
{
	workload_init();
	if (strcmp(argv[0], "slow-producer") == 0)
		return produce();
	if (argc < 3)
		errx(2, "usage: descriptors KIND CALL [PATH]");
	path = argv[3];
	choose(kinds, argv[1])->run();
	if (fork_helper("forked") == 0) {
		close(ours);
		dup2(theirs, STDOUT_FILENO);
		must(execl(argv[0], "slow-producer", "--every", "20ms", NULL));
	}
	close(theirs);
	for (int i = 0; i < ROUNDS; i++)
		choose(calls, argv[2])->run();
	wait(NULL);
	return 0;
}
