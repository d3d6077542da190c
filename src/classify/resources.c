#include "classify/resources.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/un.h>

#include "common/text.h"
#include "profile/terms.h"

#define MAPPED_IPV4_OFFSET 12

static void append_unix_path(GString *text, const char *path, size_t size)
{
	/* A name that starts with a NUL is in the abstract namespace. */
	if (size > 1 && !path[0] && path[1]) {
		g_string_append_c(text, ABSTRACT_SOCKET_PREFIX);
		path++, size--;
	}
	g_string_append_len(text, path, (gssize)strnlen(path, size));
}

static void append_host(GString *text, const struct file_record *socket)
{
	const u8 *address = socket->peer_address;
	bool mapped = socket->family == AF_INET6 &&
		      IN6_IS_ADDR_V4MAPPED((const struct in6_addr *)(const void *)address);
	int family = mapped ? AF_INET : socket->family;
	char host[INET6_ADDRSTRLEN];

	inet_ntop(family, address + (mapped ? MAPPED_IPV4_OFFSET : 0), host, sizeof(host));
	g_string_append_printf(text, family == AF_INET ? "%s" : "[%s]", host);
}

void append_address(GString *text, const struct file_record *socket)
{
	if (socket->family == AF_UNIX) {
		append_unix_path(text, socket->unix_path, sizeof(socket->unix_path));
	} else if (socket->peer_port) {
		append_host(text, socket);
		g_string_append_printf(text, ":%u", socket->peer_port);
	}
}

static void append_path(GString *text, const struct path_record *path)
{
	size_t size = MIN(path->size, PATH_BYTES), start = text->len;

	if (path->form == PATH_GIVEN) {
		g_string_append_len(text, path->bytes, (gssize)strnlen(path->bytes, size));
		return;
	}
	for (size_t at = 0, length; at < size; at += length + 1) {
		length = strnlen(path->bytes + at, size - at);
		g_string_insert_len(text, (gssize)start, path->bytes + at, (gssize)length);
		g_string_insert_c(text, (gssize)start, '/');
	}
	if (path->form == PATH_CUT)
		g_string_insert(text, (gssize)start, "...");
}

void name_call(const struct facts *facts, struct resource *resource)
{
	const char *call = syscall_numbered(facts->record->syscall)->name;

	if (call)
		g_string_printf(resource->name, "%s()", call);
	else if (facts->record->syscall >= 0)
		g_string_printf(resource->name, "system call %d", facts->record->syscall);
	else
		g_string_assign(resource->name, "the kernel");
}

/* Numbered files of one kind, such as a log's segments, are one group. */
static void group_files(struct resource *resource)
{
	for (const char *at = resource->name->str; *at; at++) {
		size_t run = strspn(at, "0123456789abcdefABCDEF");

		if (run < 8 || strcspn(at, "0123456789") >= run)
			run = strspn(at, "0123456789");
		g_string_append_c(resource->group, run ? '*' : *at);
		at += run ? run - 1 : 0;
	}
}

void name_file(const struct facts *facts, struct resource *resource)
{
	append_path(resource->name, &facts->record->path);
	if (resource->name->len)
		group_files(resource);
	else
		name_call(facts, resource);
}

static void name_process(const struct party *party, struct resource *resource)
{
	g_string_assign(resource->name, party->command);
	g_string_assign(resource->group, party->name);
	if (party->process && party->process->is_fork)
		g_string_prepend(resource->name, "a fork of ");
}

void name_child(const struct facts *facts, struct resource *resource)
{
	if (facts->wait->child.name)
		name_process(&facts->wait->child, resource);
	else
		g_string_assign(resource->name, "a child process");
}

void name_other_end(const struct facts *facts, struct resource *resource)
{
	const struct wait *wait = facts->wait;
	g_autoptr(GString) fifo = g_string_new(NULL);

	if (wait->peer.name && wait->peer.process == wait->thread->process)
		g_string_assign(resource->name, "another of its own threads");
	else if (wait->peer.name)
		name_process(&wait->peer, resource);
	else if (facts->file->flags & FILE_BOTH_ENDS)
		g_string_assign(resource->name, GROUP_OF_OWN_PIPES);
	else
		g_string_assign(resource->name, "an unknown process");
	if (facts->record->file_count == 1)
		append_path(fifo, &facts->record->path);
	if (fifo->len)
		g_string_append_printf(resource->name, " (FIFO %s)", fifo->str);
}

void name_peer(const struct facts *facts, struct resource *resource)
{
	const struct path_record *given = &facts->record->path;
	const struct sockaddr_un *wanted = (const void *)given->bytes;
	const size_t path_offset = offsetof(struct sockaddr_un, sun_path);

	append_address(resource->name, facts->file);
	/* A Unix socket has no peer until its connection is taken into the backlog. */
	if (facts->call == CALL_CONNECT && !resource->name->len && facts->file->family == AF_UNIX &&
	    given->size > path_offset)
		append_unix_path(resource->name, wanted->sun_path,
				 MIN(given->size - path_offset, sizeof(wanted->sun_path)));
	if (!resource->name->len)
		g_string_assign(resource->name, NO_PEER);
	g_string_assign(resource->group, resource->name->str);
	if (facts->wait->peer.name)
		g_string_append_printf(resource->name, " (%s)", facts->wait->peer.name);
}

void name_listener(const struct facts *facts, struct resource *resource)
{
	if (!facts->file || facts->file->type != FILE_SOCKET)
		g_string_append(resource->name, "a socket");
	else if (facts->file->family == AF_UNIX)
		append_address(resource->name, facts->file);
	else
		g_string_append_printf(resource->name, "port %u", facts->file->local_port);
}

void name_client(const struct facts *facts, struct resource *resource)
{
	g_string_assign(resource->name, CLIENT_PREFIX);
	name_listener(facts, resource);
	g_string_assign(resource->group, resource->name->str);
	if (facts->file->peer_port) {
		g_string_append(resource->name, " at ");
		append_host(resource->name, facts->file);
	}
}

void name_mutex(const struct facts *facts, struct resource *resource)
{
	g_string_assign(resource->group, GROUP_OF_MUTEXES);
	g_string_printf(resource->name, GROUP_OF_MUTEXES " (%#llx)",
			facts->record->registers.value[REG_ARG0]);
}

void name_runtime_lock(const struct facts *facts, struct resource *resource)
{
	g_string_assign(resource->name, facts->wait->hint.lock);
}

void name_holder(const struct facts *facts, struct resource *resource)
{
	const struct party *holder = &facts->wait->holder;
	bool is_own = holder->process == facts->wait->thread->process;

	g_string_assign(resource->group, is_own ? GROUP_OF_OWN_THREADS : holder->name);
	g_string_assign(resource->name, resource->group->str);
	if (holder->pid && !is_own)
		g_string_append_printf(resource->name, " (pid %d)", holder->pid);
}

void name_quota(const struct facts *facts, struct resource *resource)
{
	const struct quota_record *quota = &facts->record->quota;

	if (!quota->period_ns) {
		g_string_assign(resource->name, "its cgroup");
		return;
	}
	g_string_assign(resource->name, "cgroup ");
	append_path(resource->name, &quota->group);
	g_string_append_printf(resource->name, " (%s in every %s)",
			       text_duration(quota->quota_ns).text,
			       text_duration(quota->period_ns).text);
}
