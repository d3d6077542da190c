#include "symbols/perf_map.h"

#include "symbols/ranges.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MAX_MAP_BYTES (64 << 20)
#define MAX_UNSORTED 1024
#define REOPEN_INTERVAL_US (100 * G_TIME_SPAN_MILLISECOND)

struct perf_map {
	int fd;
	gint64 reopen_at;
	off_t consumed;
	GString *names;		 /* one after another, each with its NUL */
	GArray *sorted, *latest; /* ranges whose value is an offset in `names` */
};

struct perf_map *perf_map_new(void)
{
	struct perf_map *map = g_new(struct perf_map, 1);

	*map = (struct perf_map){ .fd = -1,
				  .names = g_string_new(NULL),
				  .sorted = ranges_new(),
				  .latest = ranges_new() };
	return map;
}

void perf_map_free(struct perf_map *map)
{
	if (!map)
		return;
	if (map->fd >= 0)
		close(map->fd);
	g_string_free(map->names, true);
	g_array_unref(map->sorted);
	g_array_unref(map->latest);
	g_free(map);
}

static void open_map(struct perf_map *map, const struct viewpoint *viewpoint)
{
	gint64 now = g_get_monotonic_time();
	struct stat status;
	char path[32];

	if (now < map->reopen_at)
		return;
	map->reopen_at = now + REOPEN_INTERVAL_US;
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", viewpoint->inner_pid);
	map->fd = viewpoint_open(viewpoint, path, &status);
	/* Anyone can write to /tmp. */
	if (map->fd >= 0 && status.st_uid && status.st_uid != viewpoint->uid) {
		close(map->fd);
		map->fd = -1;
	}
}

/* A line is "START SIZE NAME", in hexadecimal. */
static void add_line(struct perf_map *map, char *line)
{
	u64 start = g_ascii_strtoull(line, &line, 16);
	u64 size = g_ascii_strtoull(line, &line, 16);

	if (*line++ != ' ' || !*line)
		return;
	ranges_add(map->latest, start, start + size, map->names->len);
	g_string_append_len(map->names, line, (gssize)strlen(line) + 1);
}

static void read_appended(struct perf_map *map)
{
	char text[16384];
	ssize_t size;

	while (map->consumed < MAX_MAP_BYTES &&
	       (size = pread(map->fd, text, sizeof(text), map->consumed)) > 0) {
		char *line = text;

		for (char *end; (end = memchr(line, '\n', text + size - line)); line = end + 1) {
			*end = '\0';
			add_line(map, line);
		}
		/* An unfinished line is left for next time, and an endless one skipped. */
		if (line == text && size < (ssize_t)sizeof(text))
			break;
		map->consumed += line == text ? size : line - text;
	}
	if (map->latest->len > MAX_UNSORTED) {
		g_array_append_vals(map->sorted, map->latest->data, map->latest->len);
		ranges_sort(map->sorted);
		g_array_set_size(map->latest, 0);
	}
}

const char *perf_map_name(struct perf_map *map, const struct viewpoint *viewpoint, u64 address)
{
	const struct range *found;

	if (map->fd < 0)
		open_map(map, viewpoint);
	if (map->fd < 0)
		return NULL;
	read_appended(map);
	/* Memory for code is reused, so later entries win. */
	found = ranges_find(map->sorted, address);
	for_each_item(const struct range, range, map->latest)
		if (range->start <= address && address < range->end)
			found = range;
	return found ? map->names->str + found->value : NULL;
}
