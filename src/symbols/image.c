#include "symbols/image.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/x86_64.h"

struct image {
	u8 *bytes;
	size_t size;
	bool has_file;
	Elf *elf;
	GList link; /* in all_images */
};

static GQueue all_images;
static struct sigaction earlier_action;

/* Private and writable, because libelf edits section headers in place. */
static void *map_private(void *address, size_t size, int flags, int fd)
{
	return mmap(address, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE | flags, fd,
		    0);
}

/* A file that is truncated while we map it reads as zeros from there on. */
static void on_bus_error(int number, siginfo_t *info, void *context G_GNUC_UNUSED)
{
	for (GList *link = all_images.head; link; link = link->next) {
		struct image *image = link->data;
		size_t offset = (uintptr_t)info->si_addr - (uintptr_t)image->bytes;

		offset -= offset % PAGE_BYTES;
		if (offset < image->size &&
		    map_private(image->bytes + offset, image->size - offset,
				MAP_FIXED | MAP_ANONYMOUS, -1) != MAP_FAILED)
			return;
	}
	sigaction(number, &earlier_action, NULL);
	raise(number);
}

/* Done for each image, since a terminal library may have set its own handler meanwhile. */
static void catch_bus_errors(void)
{
	struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO }, earlier;

	if (!sigaction(SIGBUS, &action, &earlier) && earlier.sa_sigaction != on_bus_error)
		earlier_action = earlier;
}

struct image *image_map(int fd, size_t size)
{
	void *bytes = map_private(NULL, size, fd < 0 ? MAP_ANONYMOUS : 0, fd);
	struct image *image;

	if (bytes == MAP_FAILED)
		return NULL;
	image = g_new(struct image, 1);
	*image = (struct image){
		.bytes = bytes, .size = size, .has_file = fd >= 0, .link.data = image
	};
	g_queue_push_head_link(&all_images, &image->link);
	catch_bus_errors();
	return image;
}

struct image *image_open(const struct root *root, const char *path)
{
	struct stat status;
	int fd = reopen_regular(root_find(root, path), &status);
	struct image *image;

	if (fd < 0)
		return NULL;
	image = image_map(fd, status.st_size);
	close(fd);
	return image;
}

struct image *image_copy(const void *bytes, size_t size)
{
	struct image *image = image_map(-1, size);

	if (image)
		memcpy(image->bytes, bytes, size);
	return image;
}

void image_free(struct image *image)
{
	if (!image)
		return;
	elf_end(image->elf);
	g_queue_unlink(&all_images, &image->link);
	munmap(image->bytes, image->size);
	g_free(image);
}

/* The section headers, which come last, may have been edited and must stay. */
void image_release(struct image *image)
{
	GElf_Ehdr header;

	if (image && image->has_file && gelf_getehdr(image_elf(image), &header))
		madvise(image->bytes, MIN(header.e_shoff, image->size) / PAGE_BYTES * PAGE_BYTES,
			MADV_DONTNEED);
}

const u8 *image_bytes(const struct image *image, u64 offset, u64 size)
{
	return image && offset <= image->size && size <= image->size - offset
		       ? image->bytes + offset
		       : NULL;
}

size_t image_size(const struct image *image)
{
	return image->size;
}

Elf *image_elf(struct image *image)
{
	const Elf64_Ehdr *header = (const void *)image_bytes(image, 0, sizeof(*header));

	/* libelf hands out pointers to these tables wherever they lie. */
	if (!header || (header->e_shoff | header->e_phoff) % sizeof(u64))
		return NULL;
	if (!image->elf) {
		elf_version(EV_CURRENT);
		image->elf = elf_memory((char *)image->bytes, image->size);
	}
	return gelf_getclass(image->elf) == ELFCLASS64 ? image->elf : NULL;
}

Elf_Scn *section_named(Elf *elf, const char *name)
{
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;

		if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
		    !g_strcmp0(elf_strptr(elf, names, header.sh_name), name))
			return section;
	}
	return NULL;
}

Elf_Scn *image_section(struct image *image, const char *name)
{
	return section_named(image_elf(image), name);
}

Elf_Data *image_section_data(struct image *image, const char *name)
{
	Elf_Data *data = elf_getdata(image_section(image, name), NULL);

	return data && data->d_buf && data->d_size ? data : NULL;
}
