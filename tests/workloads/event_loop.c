/*
 * event_loop CALL [busy]: a server on epoll, poll or select that echoes each byte it is sent,
 * after doing what the byte asks. A busy loop always has work, so it never sleeps in CALL.
 */
#include "scenario.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#define MAX_FDS 64

static struct pollfd watched[MAX_FDS];
static int watched_count, epoll_set, listener, always_ready = -1;
static struct sockaddr_in address = { .sin_family = AF_INET };

static void watch(int fd)
{
	struct epoll_event event = { .events = EPOLLIN, .data.u32 = watched_count };

	if (watched_count == MAX_FDS)
		errx(1, "too many connections");
	must(epoll_ctl(epoll_set, EPOLL_CTL_ADD, fd, &event));
	watched[watched_count++] = (struct pollfd){ .fd = fd, .events = POLLIN };
}

FRAME void loop_epoll(void)
{
	struct epoll_event events[MAX_FDS];
	int count = must(epoll_wait(epoll_set, events, MAX_FDS, -1));

	for (int i = 0; i < count; i++)
		watched[events[i].data.u32].revents = POLLIN;
}

FRAME void loop_poll(void)
{
	must(poll(watched, watched_count, -1));
}

FRAME void loop_select(void)
{
	fd_set set;

	FD_ZERO(&set);
	for (int i = 0; i < watched_count; i++)
		if (watched[i].fd >= 0)
			FD_SET(watched[i].fd, &set);
	must(select(2 * MAX_FDS, &set, NULL, NULL, NULL));
	for (int i = 0; i < watched_count; i++)
		watched[i].revents = watched[i].fd >= 0 && FD_ISSET(watched[i].fd, &set);
}

FRAME void handle_sleep(void)
{
	sleep_ms(50); /* mark: handle_sleep */
}

FRAME void handle_compute(void)
{
	spin_ms(50); /* mark: handle_compute */
}

/* Waits in an epoll set of its own for a peer that never answers: this very server. */
FRAME void handle_nested(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int set = must(epoll_create1(0)), peer = must(socket(AF_INET, SOCK_STREAM, 0));

	must(connect(peer, (struct sockaddr *)&address, sizeof(address)));
	must(epoll_ctl(set, EPOLL_CTL_ADD, peer, &event));
	must(epoll_wait(set, &event, 1, 50)); /* mark: handle_nested */
	close(peer);
	close(set);
}

/* Runs a child to its end in a loop of its own, which can be woken as a real one can. */
FRAME void handle_child(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int set = must(epoll_create1(0)), wake_up = must(eventfd(0, 0)), ends[2];

	must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	if (fork_helper("forked") == 0)
		must(execlp("sleep", "sleep", "0.05", NULL));
	close(ends[1]);
	must(epoll_ctl(set, EPOLL_CTL_ADD, wake_up, &event));
	must(epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event));
	must(epoll_wait(set, &event, 1, -1)); /* mark: handle_child */
	wait(NULL);
	close(ends[0]);
	close(wake_up);
	close(set);
}

static void serve(struct pollfd *client)
{
	char request;

	if (read(client->fd, &request, 1) != 1) {
		close(client->fd);
		client->fd = -1;
		return;
	}
	if (request == 's')
		handle_sleep();
	else if (request == 'c')
		handle_compute();
	else if (request == 'n')
		handle_nested();
	else if (request == 'p')
		handle_child();
	must(write(client->fd, &request, 1));
}

static const struct scenario calls[] = {
	{ "epoll", loop_epoll },
	{ "poll", loop_poll },
	{ "select", loop_select },
};

int main(int argc, char **argv)
{
	const struct scenario *call = choose(calls, argv[1]);
	socklen_t length = sizeof(address);

	workload_init();
	epoll_set = must(epoll_create1(0));
	listener = must(socket(AF_INET, SOCK_STREAM, 0));
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	must(bind(listener, (struct sockaddr *)&address, length));
	must(listen(listener, MAX_FDS));
	must(getsockname(listener, (struct sockaddr *)&address, &length));
	watch(listener);
	if (argc > 2)
		watch(always_ready = must(eventfd(1, 0)));
	printf("ready %d\n", ntohs(address.sin_port));

	for (;;) {
		call->run();
		for (struct pollfd *each = watched; each < watched + watched_count; each++) {
			if (!each->revents)
				continue;
			each->revents = 0;
			if (each->fd == listener)
				watch(must(accept(listener, NULL, NULL)));
			else if (each->fd == always_ready)
				COMPUTE;
			else
				serve(each);
		}
	}
}
