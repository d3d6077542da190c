/* The input is a Go function table, in the least of an ELF file that will lead to one. */
#include "fuzz.h"
#include "symbols/go_table.h"

#include <libelf.h>

#define SECTION_NAMES "\0.go.module\0.gopclntab"
#define TABLE UINT64_C(0x10000)
#define SIGNATURE_1_18 UINT64_C(0x08010000fffffff0)

struct file {
	Elf64_Ehdr header;
	Elf64_Shdr sections[4];
	char names[24];
	u64 module[41];
	u64 signature; /* the table starts here */
};

static Elf64_Shdr section(u32 name, u64 address, u64 offset, u64 size)
{
	return (Elf64_Shdr){ name, SHT_PROGBITS, SHF_ALLOC, address, offset, size, 0, 0, 1, 0 };
}

/* Every pointer of runtime.moduledata leads to the table, and every slice has its length. */
static struct file file_before(size_t size)
{
	struct file file = { .header = blank_elf_header,
			     .names = SECTION_NAMES,
			     .signature = SIGNATURE_1_18 + size % 2 };

	size += sizeof(file.signature);
	file.header.e_shoff = offsetof(struct file, sections);
	file.header.e_shnum = G_N_ELEMENTS(file.sections);
	file.header.e_shstrndx = 1;
	file.sections[1] = section(0, 0, offsetof(struct file, names), sizeof(file.names));
	file.sections[1].sh_type = SHT_STRTAB;
	file.sections[2] =
		section(1, TABLE / 2, offsetof(struct file, module), sizeof(file.module));
	file.sections[3] = section(12, TABLE, offsetof(struct file, signature), size);
	for (size_t i = 0; i < G_N_ELEMENTS(file.module); i++)
		file.module[i] = i >= 2 && i <= 18 && i % 3 != 1 ? size : TABLE;
	return file;
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	struct file file = file_before(size);
	g_autofree char *image = g_malloc(sizeof(file) + size);
	struct go_table *table;
	struct go_rule rule;
	u64 address, length;
	Elf *elf;

	memcpy(mempcpy(image, &file, sizeof(file)), bytes, size);
	elf_version(EV_CURRENT);
	elf = elf_memory(image, sizeof(file) + size);
	table = go_table_open(elf);
	for (u64 offset = 0; table && offset < 1 << 20; offset = 4 * offset + 1) {
		go_table_rule(table, TABLE + offset, &rule);
		go_table_frames(table, TABLE + offset, "main");
		go_table_find(table, "main.main", &address, &length);
	}
	go_table_free(table);
	elf_end(elf);
	return 0;
}
