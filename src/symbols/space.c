#include "symbols/space.h"

#include "symbols/module.h"
#include "symbols/ranges.h"

#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

/* A mapping, or what later ones have left of it. */
struct region {
	u64 start, end, file_offset;
	struct file *file; /* NULL for anonymous memory */
	u32 order;
};

static void region_clear(gpointer data)
{
	file_unref(((struct region *)data)->file);
}

static struct space *space_new(struct files *files, pid_t pid, const struct viewpoint *parent)
{
	struct space *space = g_new0(struct space, 1);

	space->files = files;
	viewpoint_init(&space->viewpoint, pid, parent);
	space->regions = g_array_new(false, false, sizeof(struct region));
	g_array_set_clear_func(space->regions, region_clear);
	return space;
}

/* A line is "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH". */
static void map_line(struct space *space, char *at)
{
	struct mapping mapping = { 0 };
	u32 major, minor;

	mapping.start = g_ascii_strtoull(at, &at, 16);
	mapping.end = g_ascii_strtoull(at + 1, &at, 16);
	if (strlen(at) < strlen(" r-xp ") || at[3] != 'x')
		return;
	mapping.file_offset = g_ascii_strtoull(at + strlen(" r-xp"), &at, 16);
	major = g_ascii_strtoull(at, &at, 16);
	minor = g_ascii_strtoull(at + 1, &at, 16);
	mapping.device = makedev(major, minor);
	mapping.inode = g_ascii_strtoull(at, &at, 10);
	mapping.path = g_strchug(at);
	space_map(space, &mapping);
}

static bool read_maps(struct space *space, const char *directory)
{
	g_autofree char *path = g_build_filename(directory, "maps", NULL);
	g_autofree char *text = NULL;
	gsize size;

	if (!g_file_get_contents(path, &text, &size, NULL))
		return false;
	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;)
		map_line(space, line);
	return size;
}

/* A process whose first thread has exited shows its mappings only under the other threads. */
static void read_maps_of_a_thread(struct space *space, const char *directory)
{
	g_autofree char *tasks = g_build_filename(directory, "task", NULL);
	g_autoptr(GDir) threads = g_dir_open(tasks, 0, NULL);

	for (const char *name; threads && (name = g_dir_read_name(threads));) {
		g_autofree char *thread = g_build_filename(tasks, name, NULL);

		if (read_maps(space, thread))
			return;
	}
}

void space_reread(struct space *space)
{
	g_autofree char *directory = g_strdup_printf("/proc/%d", space->viewpoint.pid);

	viewpoint_refresh(&space->viewpoint);
	if (!read_maps(space, directory))
		read_maps_of_a_thread(space, directory);
}

void space_follow(struct space *space, u64 digest)
{
	viewpoint_follow(&space->viewpoint, digest);
}

struct space *space_read(struct files *files, pid_t pid)
{
	struct space *space = space_new(files, pid, NULL);

	space_reread(space);
	return space;
}

struct space *space_fork(const struct space *parent, pid_t child)
{
	struct space *space = space_new(parent->files, child, &parent->viewpoint);

	g_array_append_vals(space->regions, parent->regions->data, parent->regions->len);
	for_each_item(struct region, region, space->regions)
		file_ref(region->file);
	space->mapped_count = parent->mapped_count;
	return space;
}

void space_clear(struct space *space)
{
	g_array_set_size(space->regions, 0);
	g_clear_pointer(&space->modules, g_array_unref);
	g_clear_pointer(&space->perf_map, perf_map_free);
	viewpoint_expire(&space->viewpoint);
}

void space_free(struct space *space)
{
	if (!space)
		return;
	space_clear(space);
	g_array_unref(space->regions);
	viewpoint_clear(&space->viewpoint);
	g_free(space);
}

static struct region *region_at(const struct space *space, u64 address)
{
	guint count = count_starting_by(space->regions, sizeof(struct region), address);
	struct region *region;

	if (!count)
		return NULL;
	region = &g_array_index(space->regions, struct region, count - 1);
	return address < region->end ? region : NULL;
}

/* Makes sure that no region straddles `address`, and returns how many lie below it. */
static guint split_at(struct space *space, u64 address)
{
	guint below = count_starting_by(space->regions, sizeof(struct region), address);
	struct region *region = region_at(space, address), upper;

	if (!region)
		return below;
	if (region->start == address)
		return below - 1;
	upper = *region;
	upper.start = address;
	upper.file_offset += address - region->start;
	region->end = address;
	file_ref(upper.file);
	g_array_insert_val(space->regions, below, upper);
	return below;
}

void space_map(struct space *space, const struct mapping *mapping)
{
	struct region region = { mapping->start, mapping->end, mapping->file_offset, NULL,
				 space->mapped_count++ };
	guint first, last;

	if (mapping->start >= mapping->end)
		return;
	region.file = files_get(space->files, &space->viewpoint, mapping);
	first = split_at(space, mapping->start);
	last = split_at(space, mapping->end);
	if (last > first)
		g_array_remove_range(space->regions, first, last - first);
	g_array_insert_val(space->regions, first, region);
	g_clear_pointer(&space->modules, g_array_unref);
}

static int compare_orders(gconstpointer left, gconstpointer right)
{
	const struct region *a = left, *b = right;

	return (a->order > b->order) - (a->order < b->order);
}

const GArray *space_modules(struct space *space)
{
	g_autoptr(GHashTable) seen = NULL;
	g_autoptr(GArray) regions = NULL;

	if (space->modules)
		return space->modules;
	space->modules = g_array_new(false, false, sizeof(struct placed_module));
	seen = g_hash_table_new(NULL, NULL);
	regions = g_array_new(false, false, sizeof(struct region));
	g_array_append_vals(regions, space->regions->data, space->regions->len);
	g_array_sort(regions, compare_orders);
	for_each_item(const struct region, region, regions) {
		struct placed_module placed;

		if (!region->file || !g_hash_table_add(seen, region->file))
			continue;
		placed.module = file_module(region->file);
		placed.bias =
			region->start - module_mapping_address(placed.module, region->file_offset,
							       region->end - region->start);
		g_array_append_val(space->modules, placed);
	}
	return space->modules;
}

bool space_find(const struct space *space, u64 address, struct code *code)
{
	const struct region *region = region_at(space, address);

	*code = (struct code){ 0 };
	if (region && region->file) {
		code->module = file_module(region->file);
		code->address =
			module_address(code->module, address - region->start + region->file_offset);
	}
	return region;
}

struct module *space_module_at(struct space *space, u64 address)
{
	struct code code;

	space_find(space, address, &code);
	return code.module;
}

const struct stack *space_frames(struct space *space, u64 address)
{
	struct frame frame = { .kind = FRAME_NATIVE, .role = ROLE_APPLICATION };
	const struct frame *interned;
	struct code code;
	bool is_mapped = space_find(space, address, &code);

	if (code.module && module_elf(code.module))
		return module_frames(code.module, code.address);
	if (!space->perf_map)
		space->perf_map = perf_map_new();
	viewpoint_refresh(&space->viewpoint);
	frame.function = perf_map_name(space->perf_map, &space->viewpoint, address);
	if (!frame.function && code.module)
		return module_frames(code.module, code.address);
	/* Without their addresses, unnamed stacks merge rather than differ in each process. */
	interned = frame.function ? frame_intern(&frame)
				  : frame_marker(is_mapped ? "[generated code]" : "[unknown]");
	return stack_intern(&interned, 1);
}
