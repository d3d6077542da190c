/* The bytes of an ELF file. A mapping holds the file without costing a descriptor or memory. */
#pragma once

#include "symbols/root.h"

#include <gelf.h>

/* How much of a file to read between two calls of image_release(). */
#define IMAGE_STRIDE (4 << 20)

struct image;

/* Maps the file `fd`, which the caller may then close. NULL if it cannot be mapped. */
struct image *image_map(int fd, size_t size);

/* Maps the regular file at `path` inside `root`, or returns NULL. */
struct image *image_open(const struct root *root, const char *path);

/* An image made of a copy of `bytes`. */
struct image *image_copy(const void *bytes, size_t size);

/* Accepts NULL. */
void image_free(struct image *image);

/* Gives back the pages of the file that were read so far. They return when next touched. */
void image_release(struct image *image);

/* The `size` bytes at `offset`, or NULL if the file is shorter. */
const u8 *image_bytes(const struct image *image, u64 offset, u64 size);

/* The size of the file. */
size_t image_size(const struct image *image);

/* The parsed file, or NULL if `image` is NULL or no 64-bit ELF file. */
Elf *image_elf(struct image *image);

/* The section called `name`, if the file holds its contents. */
Elf_Scn *section_named(Elf *elf, const char *name);
Elf_Scn *image_section(struct image *image, const char *name);

/* The contents of the section called `name`, or NULL if there are none. */
Elf_Data *image_section_data(struct image *image, const char *name);
