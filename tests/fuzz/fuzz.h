/* What libFuzzer's targets share. scripts/fuzz runs them. */
#pragma once

#include "common/base.h"

#include <elf.h>
#include <string.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size);

/* Moves the first `wanted` bytes of the input to `to`, if it has that many. */
static inline bool take(const u8 **bytes, size_t *size, void *to, size_t wanted)
{
	if (*size < wanted)
		return false;
	memcpy(to, *bytes, wanted);
	*bytes += wanted;
	*size -= wanted;
	return true;
}

/* The start of a file whose tables the caller has yet to place. */
static const Elf64_Ehdr blank_elf_header = {
	.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
	.e_type = ET_DYN,
	.e_machine = EM_X86_64,
	.e_version = EV_CURRENT,
	.e_ehsize = sizeof(Elf64_Ehdr),
	.e_phentsize = sizeof(Elf64_Phdr),
	.e_shentsize = sizeof(Elf64_Shdr),
};
