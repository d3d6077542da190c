/* The input is an address and a perf map, which is written in two parts and read after each. */
#include "fuzz.h"
#include "symbols/perf_map.h"

#include <fcntl.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", getpid());
	struct viewpoint viewpoint;
	struct perf_map *map;
	u16 address;
	int fd;

	if (!take(&bytes, &size, &address, sizeof(address)))
		return 0;
	g_assert_no_errno(fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644));
	viewpoint_init(&viewpoint, getpid(), NULL);
	viewpoint.uid = geteuid();
	viewpoint.gid = getegid();
	map = perf_map_new();
	for (size_t part = size / 2, turn = 0; turn < 2;
	     turn++, bytes += part, part = size - part) {
		const char *name;

		g_assert_cmpint(write(fd, bytes, part), ==, part);
		name = perf_map_name(map, &viewpoint, address);
		g_assert_true(!name || (*name && !strchr(name, '\n')));
	}
	perf_map_free(map);
	viewpoint_clear(&viewpoint);
	close(fd);
	unlink(path);
	return 0;
}
