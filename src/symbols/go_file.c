#include "symbols/go_file.h"

#include <libelf.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/image.h"

/* The words of runtime.moduledata. Each slice is a pointer, a length and a capacity. */
enum {
	MODULE_HEADER = 0,
	MODULE_FIRST_SLICE = 1,
	MODULE_RECORDS = 13,
	MODULE_FUNCTION_INDEX = 16,
	MODULE_TEXT = 22,
	/* These three count from the layout's `types`. */
	MODULE_TYPES_END = 1,
	MODULE_FUNCDATA = 3,
	MODULE_WORDS = 41,
};

/* A table's first eight bytes: the format, two zeros, and the sizes of x86-64. */
static const struct layout {
	u64 signature;
	u32 types;
	bool since_1_20;
} layouts[] = {
	{ 0x08010000fffffff0, 35, false },
	{ 0x08010000fffffff1, 37, true },
};

bool go_file_is_go(Elf *elf)
{
	return section_named(elf, ".go.buildinfo") || section_named(elf, ".gopclntab");
}

const u8 *go_file_bytes(Elf *elf, u64 address, size_t *size)
{
	*size = 0;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const Elf64_Shdr *header = elf64_getshdr(section);
		const Elf_Data *data;
		u64 offset;

		if (!header || !(header->sh_flags & SHF_ALLOC) || header->sh_type == SHT_NOBITS)
			continue;
		offset = address - header->sh_addr;
		if (offset >= header->sh_size)
			continue;
		data = elf_rawdata(section, NULL);
		if (!data || !data->d_buf || offset >= data->d_size)
			return NULL;
		*size = data->d_size - offset;
		return (const u8 *)data->d_buf + offset;
	}
	return NULL;
}

bool go_file_read(Elf *elf, u64 address, void *to, size_t size)
{
	size_t available;
	const u8 *bytes = go_file_bytes(elf, address, &available);

	if (!bytes || size > available)
		return false;
	memcpy(to, bytes, size);
	return true;
}

/* Linkers put relative relocations first, in order of address. */
static int compare_relocation(const void *key, const void *element)
{
	u64 address = *(const u64 *)key;
	Elf64_Rela relocation;

	memcpy(&relocation, element, sizeof(relocation));
	if (ELF64_R_TYPE(relocation.r_info) != R_X86_64_RELATIVE || address < relocation.r_offset)
		return -1;
	return address > relocation.r_offset;
}

u64 go_file_pointer(Elf *elf, u64 address)
{
	const Elf_Data *all;
	const u8 *found;
	u64 value = 0;

	if (!go_file_read(elf, address, &value, sizeof(value)) || value)
		return value;
	/* In a PIE, lld leaves a pointer's value to its relocation alone. */
	all = elf_rawdata(section_named(elf, ".rela.dyn"), NULL);
	if (!all || !all->d_buf)
		return 0;
	found = bsearch(&address, all->d_buf, all->d_size / sizeof(Elf64_Rela), sizeof(Elf64_Rela),
			compare_relocation);
	if (found)
		memcpy(&value, found + offsetof(Elf64_Rela, r_addend), sizeof(value));
	return value;
}

static u64 word(const u8 *bytes, u32 index)
{
	u64 value;

	memcpy(&value, bytes + index * sizeof(value), sizeof(value));
	return value;
}

/* A test that needs no relocation: it begins with six slices, each full. */
static bool looks_like_module(const u8 *bytes)
{
	for (u32 slice = MODULE_FIRST_SLICE; slice <= MODULE_FUNCTION_INDEX; slice += 3)
		if (!word(bytes, slice + 1) || word(bytes, slice + 1) != word(bytes, slice + 2))
			return false;
	return true;
}

static u64 pointer(Elf *elf, u64 address, u32 index)
{
	return go_file_pointer(elf, address + index * sizeof(u64));
}

/* The fields can move in a version that keeps the table's format. */
static bool is_plausible(Elf *elf, const struct go_module *module, u64 types_end)
{
	size_t size;

	return go_file_bytes(elf, module->text, &size) &&
	       go_file_bytes(elf, module->funcdata, &size) &&
	       go_file_bytes(elf, module->types, &size) && types_end - module->types <= size;
}

static bool read_module(Elf *elf, u64 address, const u8 *bytes, struct go_module *module)
{
	u64 table = pointer(elf, address, MODULE_HEADER), signature;

	if (!go_file_read(elf, table, &signature, sizeof(signature)))
		return false;
	for (const struct layout *layout = layouts; layout < layouts + G_N_ELEMENTS(layouts);
	     layout++) {
		if (layout->signature != signature)
			continue;
		*module = (struct go_module){
			.table = table,
			.table_size = pointer(elf, address, MODULE_RECORDS) - table +
				      word(bytes, MODULE_RECORDS + 1),
			.text = pointer(elf, address, MODULE_TEXT),
			.types = pointer(elf, address, layout->types),
			.funcdata = pointer(elf, address, layout->types + MODULE_FUNCDATA),
			.since_1_20 = layout->since_1_20,
		};
		return is_plausible(elf, module,
				    pointer(elf, address, layout->types + MODULE_TYPES_END));
	}
	return false;
}

bool go_file_module(Elf *elf, struct go_module *module)
{
	Elf_Scn *section = section_named(elf, ".go.module") ?: section_named(elf, ".noptrdata");
	const Elf64_Shdr *header = elf64_getshdr(section);
	size_t size = 0;
	const u8 *bytes = header ? go_file_bytes(elf, header->sh_addr, &size) : NULL;

	for (size_t at = 0; at + MODULE_WORDS * sizeof(u64) <= size; at += sizeof(u64))
		if (looks_like_module(bytes + at))
			if (read_module(elf, header->sh_addr + at, bytes + at, module))
				return true;
	return false;
}
