#include "symbols/debug_file.h"

#include "symbols/debuginfod.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <string.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define MAX_BUILD_ID_BYTES 64
#define MAX_MINI_BYTES (64 << 20)

/* What proves that a debug file is the right one: the build ID, or failing that a checksum. */
struct proof {
	const void *build_id;
	ssize_t build_id_size;
	GElf_Word checksum;
};

static bool matches(struct image *candidate, const struct proof *proof)
{
	Elf *elf = image_elf(candidate);
	const void *build_id;

	if (!elf)
		return false;
	if (proof->build_id_size > 0)
		return dwelf_elf_gnu_build_id(elf, &build_id) == proof->build_id_size &&
		       !memcmp(build_id, proof->build_id, proof->build_id_size);
	return lzma_crc32(image_bytes(candidate, 0, 0), image_size(candidate), 0) ==
	       proof->checksum;
}

/* A stripped file has its debug file's build ID, and a debug link may well name it. */
static bool has_debug_information(struct image *candidate)
{
	return image_section(candidate, ".symtab") || image_section(candidate, ".debug_info") ||
	       image_section(candidate, ".debug_str");
}

static struct image *open_match(struct root *root, const char *path, const struct proof *proof,
				struct location *found)
{
	struct image *candidate = path ? image_open(root, path) : NULL;

	if (!has_debug_information(candidate) || !matches(candidate, proof)) {
		image_free(candidate);
		return NULL;
	}
	*found = (struct location){ root, intern(path) };
	return candidate;
}

static char *hexadecimal_build_id(const struct proof *proof)
{
	GString *text;

	if (proof->build_id_size < 2 || proof->build_id_size > MAX_BUILD_ID_BYTES)
		return NULL;
	text = g_string_new(NULL);
	for (ssize_t i = 0; i < proof->build_id_size; i++)
		g_string_append_printf(text, "%02x", ((const u8 *)proof->build_id)[i]);
	return g_string_free(text, false);
}

/* Tries the build ID's own path and then `paths`, in `root` and in ours; then a download. */
static struct image *first_match(GPtrArray *paths, struct root *root, const struct proof *proof,
				 struct location *found)
{
	struct root *roots[] = { root, root == root_own() ? NULL : root_own() };
	g_autofree char *id = hexadecimal_build_id(proof);
	g_autofree char *download = NULL;
	struct image *match;

	if (id)
		g_ptr_array_insert(
			paths, 0,
			g_strdup_printf(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2));
	for (size_t i = 0; i < G_N_ELEMENTS(roots); i++)
		for_each_pointer(char, path, paths)
			if ((match = open_match(roots[i], path, proof, found)))
				return match;
	download = id ? debuginfod_fetch(id) : NULL;
	return open_match(root_own(), download, proof, found);
}

struct image *debug_file_find(struct image *image, const struct location *location,
			      struct location *found)
{
	g_autofree char *directory = g_path_get_dirname(location->path);
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	Elf *elf = image_elf(image);
	struct proof proof = { 0 };
	const char *link;

	if (!elf)
		return NULL;
	proof.build_id_size = dwelf_elf_gnu_build_id(elf, &proof.build_id);
	link = dwelf_elf_gnu_debuglink(elf, &proof.checksum);
	if (link) {
		g_ptr_array_add(paths, g_build_filename(directory, link, NULL));
		g_ptr_array_add(paths, g_build_filename(directory, ".debug", link, NULL));
		g_ptr_array_add(paths, g_build_filename(DEBUG_DIRECTORY, directory, link, NULL));
	}
	return first_match(paths, location->root, &proof, found);
}

struct image *debug_file_find_shared(struct image *image, const struct location *location)
{
	const Elf_Data *link = image_section_data(image, ".gnu_debugaltlink");
	const char *end = link ? memchr(link->d_buf, 0, link->d_size) : NULL;
	g_autofree char *directory = g_path_get_dirname(location->path);
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	struct proof proof = { 0 };
	struct location found;
	const char *name;

	if (!end)
		return NULL;
	name = link->d_buf;
	proof.build_id = end + 1;
	proof.build_id_size = name + link->d_size - (end + 1);
	g_ptr_array_add(paths,
			g_build_filename(g_path_is_absolute(name) ? "/" : directory, name, NULL));
	return first_match(paths, location->root, &proof, &found);
}

struct image *debug_file_unpack_mini(struct image *image)
{
	const Elf_Data *packed = image_section_data(image, ".gnu_debugdata");
	/* Only the pages that the decoder writes take up memory. */
	g_autofree u8 *bytes = packed ? g_try_malloc(MAX_MINI_BYTES) : NULL;
	u64 decoder_limit = 2 * (u64)MAX_MINI_BYTES;
	size_t consumed = 0, size = 0;

	if (!bytes ||
	    lzma_stream_buffer_decode(&decoder_limit, 0, NULL, packed->d_buf, &consumed,
				      packed->d_size, bytes, &size, MAX_MINI_BYTES) != LZMA_OK)
		return NULL;
	return image_copy(bytes, size);
}
