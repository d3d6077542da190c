#include "symbols/files.h"

#include "symbols/module.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_UNUSED_FILES 128
#define DELETED_SUFFIX " (deleted)"
#define VDSO "[vdso]"

struct identity {
	u64 device, inode;
};

struct file {
	struct files *files;
	struct module *module;
	struct identity on_disk, as_mapped; /* these differ on overlayfs and btrfs */
	u32 generation;			    /* 0 if unknown */
	off_t size;
	struct timespec modified;
	u32 references;
	GList link; /* in files->unused */
};

struct files {
	GPtrArray *all;
	GHashTable *by_disk, *by_mapping; /* identity -> the latest file to have it */
	GHashTable *by_path;		  /* the vDSO, and stand-ins for files out of reach */
	GQueue unused;			  /* oldest first */
};

static guint identity_hash(gconstpointer key)
{
	const struct identity *identity = key;

	return hash_mix(identity->device, identity->inode);
}

static gboolean identity_equal(gconstpointer left, gconstpointer right)
{
	return !memcmp(left, right, sizeof(struct identity));
}

static void file_free(gpointer data)
{
	struct file *file = data;

	module_free(file->module);
	g_free(file);
}

struct files *files_new(void)
{
	struct files *files = g_new0(struct files, 1);

	files->all = g_ptr_array_new_with_free_func(file_free);
	files->by_disk = g_hash_table_new(identity_hash, identity_equal);
	files->by_mapping = g_hash_table_new(identity_hash, identity_equal);
	files->by_path = g_hash_table_new(g_str_hash, g_str_equal);
	return files;
}

void files_free(struct files *files)
{
	g_hash_table_unref(files->by_disk);
	g_hash_table_unref(files->by_mapping);
	g_hash_table_unref(files->by_path);
	g_ptr_array_unref(files->all);
	g_free(files);
}

static struct file *file_new(struct files *files, const char *path)
{
	struct file *file = g_new0(struct file, 1);

	file->files = files;
	file->module = module_new(path);
	g_ptr_array_add(files->all, file);
	return file;
}

void file_ref(struct file *file)
{
	if (!file || file->references++ || !file->link.data)
		return;
	g_queue_unlink(&file->files->unused, &file->link);
	file->link.data = NULL;
}

void file_unref(struct file *file)
{
	GQueue *unused;

	if (!file || --file->references)
		return;
	unused = &file->files->unused;
	file->link.data = file;
	g_queue_push_tail_link(unused, &file->link);
	if (unused->length > MAX_UNUSED_FILES) {
		struct file *oldest = g_queue_pop_head_link(unused)->data;

		oldest->link.data = NULL;
		module_unload(oldest->module);
	}
}

struct module *file_module(const struct file *file)
{
	return file->module;
}

static bool is_mapped_inode(int fd, const struct stat *status, const struct mapping *mapping)
{
	struct statfs system;

	if (status->st_dev == mapping->device)
		return status->st_ino == mapping->inode;
	/* These report devices of their own, and overlayfs puts its layer in the high bits. */
	return (u32)status->st_ino == (u32)mapping->inode && !fstatfs(fd, &system) &&
	       (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == BTRFS_SUPER_MAGIC);
}

static bool is_mapped_generation(const struct file *file, const struct mapping *mapping)
{
	return !file->generation || !mapping->generation || file->generation == mapping->generation;
}

static bool is_unchanged(const struct file *file, const struct stat *status)
{
	return file->size == status->st_size && file->modified.tv_sec == status->st_mtim.tv_sec &&
	       file->modified.tv_nsec == status->st_mtim.tv_nsec;
}

static u32 read_generation(int fd)
{
	long generation = 0;

	return ioctl(fd, FS_IOC_GETVERSION, &generation) ? 0 : (u32)generation;
}

/* Loads the file that `fd` reads, into its earlier entry if it has one. */
static struct file *load(struct files *files, int fd, const struct stat *status, const char *path,
			 struct root *root)
{
	struct identity identity = { status->st_dev, status->st_ino };
	struct file *file = g_hash_table_lookup(files->by_disk, &identity);
	u32 generation = read_generation(fd);

	/* Rewritten in place: what we map of the earlier file is no longer what was run. */
	if (file && file->size != status->st_size)
		module_unload(file->module);
	if (!file || !is_unchanged(file, status) || file->generation != generation) {
		file = file_new(files, path);
		file->on_disk = identity;
		file->generation = generation;
		file->size = status->st_size;
		file->modified = status->st_mtim;
		g_hash_table_replace(files->by_disk, &file->on_disk, file);
	}
	module_load(file->module, image_map(fd, status->st_size), root);
	return file;
}

/* The file that `path_fd` points at, if it is the mapped one. The descriptor is consumed. */
static struct file *adopt(struct files *files, int path_fd, const struct mapping *mapping,
			  struct root *root)
{
	struct stat status;
	struct file *file;
	int fd;

	if (path_fd < 0)
		return NULL;
	if (fstat(path_fd, &status) || !is_mapped_inode(path_fd, &status, mapping)) {
		close(path_fd);
		return NULL;
	}
	/* The number of an inode that we still map cannot have been reused. */
	file = g_hash_table_lookup(files->by_disk,
				   &(struct identity){ status.st_dev, status.st_ino });
	if (file && module_image(file->module) && is_unchanged(file, &status)) {
		close(path_fd);
		return is_mapped_generation(file, mapping) ? file : NULL;
	}
	fd = reopen_regular(path_fd, &status);
	if (fd < 0)
		return NULL;
	file = load(files, fd, &status, mapping->path, root);
	close(fd);
	if (!file->as_mapped.inode)
		file->as_mapped = (struct identity){ mapping->device, mapping->inode };
	g_hash_table_replace(files->by_mapping, &file->as_mapped, file);
	if (is_mapped_generation(file, mapping))
		return file;
	/* It is probably about to be asked for, so it waits among the unused. */
	file_ref(file);
	file_unref(file);
	return NULL;
}

static int find_in_proc(pid_t pid, const struct mapping *mapping, bool is_program)
{
	char path[80];

	if (is_program)
		snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	else
		snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
			 mapping->start, mapping->end);
	return open(path, O_PATH | O_CLOEXEC);
}

/* Tries each way to a file, cheapest first. */
static struct file *reach(struct files *files, struct viewpoint *viewpoint,
			  const struct mapping *mapping)
{
	struct file *file =
		adopt(files, root_find(viewpoint->root, mapping->path), mapping, viewpoint->root);
	struct root *root;

	if (file)
		return file;
	viewpoint_refresh(viewpoint);
	root = viewpoint->root;
	file = adopt(files, find_in_proc(viewpoint->pid, mapping, false), mapping, root);
	if (!file)
		file = adopt(files, find_in_proc(viewpoint->pid, mapping, true), mapping, root);
	if (!file)
		file = adopt(files, root_find(root, mapping->path), mapping, root);
	/* /proc spells the paths of a process in a chroot from our root. */
	if (!file)
		file = adopt(files, root_find(root_own(), mapping->path), mapping, root);
	if (file)
		return file;
	file = g_hash_table_lookup(files->by_mapping,
				   &(struct identity){ mapping->device, mapping->inode });
	return file && module_image(file->module) && is_mapped_generation(file, mapping) &&
			       !strcmp(module_path(file->module), mapping->path)
		       ? file
		       : NULL;
}

static struct file *named_file(struct files *files, const char *path)
{
	struct file *file = g_hash_table_lookup(files->by_path, path);

	if (!file) {
		file = file_new(files, path);
		g_hash_table_insert(files->by_path, (gpointer)module_path(file->module), file);
	}
	return file;
}

/* Every 64-bit process has the same vDSO as we do. Its section headers come last. */
static struct file *vdso_file(struct files *files)
{
	const Elf64_Ehdr *header = GSIZE_TO_POINTER(getauxval(AT_SYSINFO_EHDR));
	struct file *file = named_file(files, VDSO);

	if (header && !module_image(file->module))
		module_load(
			file->module,
			image_copy(header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)),
			NULL);
	return file;
}

struct file *files_get(struct files *files, struct viewpoint *viewpoint,
		       const struct mapping *mapping)
{
	g_autofree char *path = g_strdup(mapping->path ? mapping->path : "");
	struct mapping plain = *mapping;
	struct file *file = NULL;

	if (g_str_has_suffix(path, DELETED_SUFFIX))
		path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';
	plain.path = path;
	if (mapping->inode) {
		file = reach(files, viewpoint, &plain);
		if (!file)
			file = named_file(files, path);
	} else if (!strcmp(path, VDSO)) {
		file = vdso_file(files);
	}
	file_ref(file);
	return file;
}
