#include "capture/inbox.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "capture/mappings.h"

/* Past this the ring is left to fill, which makes the hooks take fewer stacks. */
#define MOST_BYTES (32 << 20)

struct inbox {
	GMutex lock;
	struct ring_buffer *ring;
	struct mappings *mappings;
	GPtrArray *records;
	size_t bytes, most_bytes;
	u64 lost;
	GThread *thread;
	int sources, arrived, stop;
};

static void keep(void *context, void *record)
{
	struct inbox *inbox = context;

	inbox->bytes += ((struct record_header *)record)->size;
	g_ptr_array_add(inbox->records, record);
}

static int keep_copy(void *context, void *record, size_t size)
{
	struct inbox *inbox = context;

	keep(inbox, g_memdup2(record, size));
	return inbox->bytes < inbox->most_bytes ? 0 : -ENOSPC;
}

/* Mappings go second, so that all those which the stacks need are there. */
static void drain(struct inbox *inbox, size_t most_bytes)
{
	inbox->most_bytes = most_bytes;
	ring_buffer__consume(inbox->ring);
	inbox->lost = mappings_drain(inbox->mappings);
}

static void *drain_when_woken(void *context)
{
	struct inbox *inbox = context;
	struct epoll_event event = { 0 };
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	while (epoll_wait(inbox->sources, &event, 1, -1) < 1 || event.data.fd != inbox->stop) {
		g_mutex_lock(&inbox->lock);
		if (inbox->bytes < MOST_BYTES)
			drain(inbox, MOST_BYTES);
		g_mutex_unlock(&inbox->lock);
		eventfd_write(inbox->arrived, 1);
	}
	return NULL;
}

/* By edge: the ring is nearly always readable, but wakes its reader only when it must. */
static int watch(struct inbox *inbox, int fd)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET, .data.fd = fd };

	return epoll_ctl(inbox->sources, EPOLL_CTL_ADD, fd, &event);
}

/* perf's buffers report their wake-up to the first poll only, so each is watched directly. */
static int watch_all(struct inbox *inbox, const struct hooks *hooks)
{
	int error = watch(inbox, inbox->stop) ?: watch(inbox, hooks->ring_fd);

	for (int i = 0, fd; !error && (fd = mappings_fd(inbox->mappings, i)) >= 0; i++)
		error = watch(inbox, fd);
	return error;
}

struct inbox *inbox_open(const struct hooks *hooks)
{
	struct inbox *inbox = g_new0(struct inbox, 1);
	int error;

	inbox->records = g_ptr_array_new();
	inbox->sources = epoll_create1(EPOLL_CLOEXEC);
	inbox->arrived = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	inbox->stop = eventfd(0, EFD_CLOEXEC);
	inbox->ring = ring_buffer__new(hooks->ring_fd, keep_copy, inbox, NULL);
	if (inbox->ring)
		inbox->mappings = mappings_open(hooks->mapping_events_fd, keep, inbox);
	if (inbox->mappings && !watch_all(inbox, hooks)) {
		inbox->thread = g_thread_new("offcpu-inbox", drain_when_woken, inbox);
		return inbox;
	}
	error = errno;
	inbox_close(inbox);
	errno = error;
	return NULL;
}

void inbox_close(struct inbox *inbox)
{
	if (!inbox)
		return;
	if (inbox->thread) {
		eventfd_write(inbox->stop, 1);
		g_thread_join(inbox->thread);
	}
	mappings_close(inbox->mappings);
	ring_buffer__free(inbox->ring);
	close(inbox->sources);
	close(inbox->arrived);
	close(inbox->stop);
	g_ptr_array_set_free_func(inbox->records, g_free);
	g_ptr_array_unref(inbox->records);
	g_free(inbox);
}

int inbox_fd(const struct inbox *inbox)
{
	return inbox->arrived;
}

void inbox_add(struct inbox *inbox, const GByteArray *records)
{
	const struct record_header *record;

	g_mutex_lock(&inbox->lock);
	for (size_t at = 0; at < records->len; at += record->size) {
		record = (const void *)(records->data + at);
		keep(inbox, g_memdup2(record, record->size));
	}
	g_mutex_unlock(&inbox->lock);
}

/*
 * The sort is stable, so the parts of one stack stay in order. At the window's end all readings
 * have one time: later threads go first, so that a child's wait is known before its parent's.
 */
static int by_time(const void *left, const void *right)
{
	const struct record_header *a = *(void *const *)left, *b = *(void *const *)right;

	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return (a->thread < b->thread) - (a->thread > b->thread);
}

GPtrArray *inbox_take(struct inbox *inbox, u64 until)
{
	GPtrArray *due = g_ptr_array_new();
	eventfd_t ignored;
	guint kept = 0;

	eventfd_read(inbox->arrived, &ignored);
	g_mutex_lock(&inbox->lock);
	/* However large a reading was, what came before it must not be handled after it. */
	drain(inbox, inbox->bytes + MOST_BYTES);
	for_each_pointer(struct record_header, record, inbox->records) {
		if (record->time > until) {
			inbox->records->pdata[kept++] = record;
			continue;
		}
		inbox->bytes -= record->size;
		g_ptr_array_add(due, record);
	}
	g_ptr_array_set_size(inbox->records, (gint)kept);
	g_mutex_unlock(&inbox->lock);
	g_ptr_array_sort(due, by_time);
	return due;
}

u64 inbox_lost(const struct inbox *inbox)
{
	return inbox->lost;
}
