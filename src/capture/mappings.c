#include "capture/mappings.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#define PAGES_PER_CPU 32

struct mappings {
	struct perf_buffer *buffers;
	void (*deliver)(void *context, void *record);
	void *context;
	size_t drained_bytes;
	u64 lost;
};

/* The layouts of perf_event_open(2). Each record ends with its time. */
struct task_event {
	struct perf_event_header header;
	u32 pid, tid;
};

struct mmap2_event {
	struct task_event task;
	u64 start, size, file_offset;
	u32 major, minor;
	u64 inode, generation;
	u32 protection, flags;
	char path[];
};

static void *record_new(const struct perf_event_header *event, enum record_kind kind, size_t size)
{
	struct record_header *record = g_malloc0(size);

	memcpy(&record->time, (const char *)event + event->size - sizeof(u64), sizeof(u64));
	record->kind = kind;
	record->size = size;
	record->pid = ((const struct task_event *)event)->pid;
	return record;
}

static void *mapping_record_new(const struct mmap2_event *event)
{
	size_t path_size = strlen(event->path) + 1;
	struct mapping_record *record =
		record_new(&event->task.header, RECORD_MAPPING, sizeof(*record) + path_size);

	record->mapping = (struct mapping){
		.start = event->start,
		.end = event->start + event->size,
		.file_offset = event->file_offset,
		.device = makedev(event->major, event->minor),
		.inode = event->inode,
		.generation = event->generation,
	};
	memcpy(record->path, event->path, path_size);
	return record;
}

static enum bpf_perf_event_ret on_event(void *context, G_GNUC_UNUSED int cpu,
					struct perf_event_header *event)
{
	struct mappings *mappings = context;

	if (event->type == PERF_RECORD_MMAP2)
		mappings->deliver(mappings->context, mapping_record_new((void *)event));
	else if (event->type == PERF_RECORD_COMM && event->misc & PERF_RECORD_MISC_COMM_EXEC)
		mappings->deliver(mappings->context, record_new(event, RECORD_UNMAP_ALL,
								sizeof(struct record_header)));
	mappings->drained_bytes += event->size;
	return LIBBPF_PERF_EVENT_CONT;
}

struct mappings *mappings_open(int events_map, void (*deliver)(void *context, void *record),
			       void *context)
{
	struct perf_event_attr wanted = {
		.size = sizeof(wanted),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.read_format = PERF_FORMAT_LOST,
		.sample_id_all = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.wakeup_watermark = PAGES_PER_CPU * PAGE_BYTES / 4,
	};
	struct mappings *mappings = g_new0(struct mappings, 1);

	mappings->deliver = deliver;
	mappings->context = context;
	mappings->buffers =
		perf_buffer__new_raw(events_map, PAGES_PER_CPU, &wanted, on_event, mappings, NULL);
	if (!mappings->buffers)
		g_clear_pointer(&mappings, g_free);
	return mappings;
}

void mappings_close(struct mappings *mappings)
{
	if (mappings)
		perf_buffer__free(mappings->buffers);
	g_free(mappings);
}

int mappings_fd(const struct mappings *mappings, int index)
{
	return perf_buffer__buffer_fd(mappings->buffers, index);
}

/* perf's own record of a loss comes only with that CPU's next event, which may be never. */
static u64 count_lost(const struct mappings *mappings)
{
	u64 lost = 0, value_and_lost[2];

	for (int i = 0, fd; (fd = mappings_fd(mappings, i)) >= 0; i++)
		if (read(fd, value_and_lost, sizeof(value_and_lost)) > 0)
			lost += value_and_lost[1];
	return lost;
}

u64 mappings_drain(struct mappings *mappings)
{
	mappings->drained_bytes = 0;
	perf_buffer__consume(mappings->buffers);
	/* Counting interrupts every CPU, so it is done only if a buffer can have been full. */
	if (mappings->drained_bytes > PAGES_PER_CPU * PAGE_BYTES / 2)
		mappings->lost = count_lost(mappings);
	return mappings->lost;
}
