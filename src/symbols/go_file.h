/* Reading a Go program's ELF file by address. Stripping removes nothing that is used here. */
#pragma once

#include "common/base.h"

struct Elf;

/* What the linker's `moduledata` says, as ELF addresses. */
struct go_module {
	u64 table, table_size; /* the function table, whether or not it has a section */
	u64 text;	       /* what functions' offsets count from */
	u64 types;	       /* and the offsets of types' names */
	u64 funcdata;	       /* and those of inline trees */
	bool since_1_20;
};

/* Whether Go's linker had a part in this file, whatever its version. */
bool go_file_is_go(struct Elf *elf);

/* False unless the file is from a version of Go whose layout is known. */
bool go_file_module(struct Elf *elf, struct go_module *module);

/* The bytes from `address` to the end of its section, valid as long as `elf`; or NULL. */
const u8 *go_file_bytes(struct Elf *elf, u64 address, size_t *size);

/* Whether the file holds `size` bytes at `address`. */
bool go_file_read(struct Elf *elf, u64 address, void *to, size_t size);

/* The pointer stored at `address`, as an ELF address, or 0. */
u64 go_file_pointer(struct Elf *elf, u64 address);
