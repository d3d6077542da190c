#include "symbols/elf_symbols.h"

#include "symbols/ranges.h"

#include <string.h>

struct table {
	const Elf64_Sym *entries;
	u32 count;
	Elf *elf;
	size_t strings; /* the index of their section */
};

struct elf_symbols {
	GArray *tables;
	GArray *functions;   /* ranges whose value is table << 32 | entry; built at first use */
	GHashTable *by_name; /* the answers so far, misses too */
};

struct elf_symbols *elf_symbols_new(void)
{
	struct elf_symbols *symbols = g_new0(struct elf_symbols, 1);

	symbols->tables = g_array_new(false, false, sizeof(struct table));
	symbols->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return symbols;
}

void elf_symbols_free(struct elf_symbols *symbols)
{
	if (!symbols)
		return;
	g_array_unref(symbols->tables);
	g_clear_pointer(&symbols->functions, g_array_unref);
	g_hash_table_unref(symbols->by_name);
	g_free(symbols);
}

void elf_symbols_add(struct elf_symbols *symbols, Elf *elf)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		struct table table = { .elf = elf };
		GElf_Shdr header;
		Elf_Data *data;

		if (!gelf_getshdr(section, &header) ||
		    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
			continue;
		data = elf_getdata(section, NULL);
		if (!data || !data->d_buf || data->d_type != ELF_T_SYM ||
		    (uintptr_t)data->d_buf % _Alignof(Elf64_Sym))
			continue;
		table.entries = data->d_buf;
		table.count = data->d_size / sizeof(Elf64_Sym);
		table.strings = header.sh_link;
		g_array_append_val(symbols->tables, table);
	}
}

static const char *name_of(const struct table *table, const Elf64_Sym *entry)
{
	const char *name = elf_strptr(table->elf, table->strings, entry->st_name);

	return name ? name : "";
}

/* A function without a size, as assembly code leaves some, holds its first byte alone. */
static u64 code_size(const Elf64_Sym *entry)
{
	int type = ELF64_ST_TYPE(entry->st_info);

	if (entry->st_shndx == SHN_UNDEF || !entry->st_name)
		return 0;
	if (type == STT_FUNC || type == STT_GNU_IFUNC)
		return MAX(entry->st_size, 1);
	return type == STT_NOTYPE ? entry->st_size : 0;
}

static GArray *index_functions(const GArray *tables)
{
	GArray *functions = ranges_new();

	for (u64 number = 0; number < tables->len; number++) {
		const struct table *table = &g_array_index(tables, struct table, number);

		for (u32 i = 0; i < table->count; i++) {
			const Elf64_Sym *entry = &table->entries[i];

			ranges_add(functions, entry->st_value, entry->st_value + code_size(entry),
				   number << 32 | i);
		}
	}
	ranges_sort(functions);
	return functions;
}

/* Lower is better: few leading underscores, then exported, then short. */
static u64 obscurity(const Elf64_Sym *entry, const char *name)
{
	u64 is_local = ELF64_ST_BIND(entry->st_info) == STB_LOCAL;

	return (u64)strspn(name, "_") << 33 | is_local << 32 | strcspn(name, "@");
}

bool elf_symbols_at(struct elf_symbols *symbols, u64 address, struct elf_function *function)
{
	const struct range *last;
	u64 best = UINT64_MAX;

	if (!symbols->functions)
		symbols->functions = index_functions(symbols->tables);
	last = ranges_find(symbols->functions, address);
	if (!last)
		return false;
	*function = (struct elf_function){ .start = last->start };
	for (s64 i = last - &g_array_index(symbols->functions, struct range, 0); i >= 0; i--) {
		const struct range *alias = &g_array_index(symbols->functions, struct range, i);
		const struct table *table =
			&g_array_index(symbols->tables, struct table, alias->value >> 32);
		const Elf64_Sym *entry = &table->entries[(u32)alias->value];
		const char *name;

		if (alias->start != last->start)
			break;
		name = name_of(table, entry);
		if (address >= alias->end || !*name)
			continue;
		if (name[0] == '_' && name[1] != 'Z' && name[1] != 'R')
			function->has_reserved_alias = true;
		if (obscurity(entry, name) < best) {
			best = obscurity(entry, name);
			function->name = name;
		}
	}
	return function->name;
}

static const Elf64_Sym *search_by_name(const GArray *tables, const char *name)
{
	for_each_item(const struct table, table, tables) {
		for (u32 i = 0; i < table->count; i++) {
			const Elf64_Sym *entry = &table->entries[i];

			if (entry->st_shndx != SHN_UNDEF && !strcmp(name_of(table, entry), name))
				return entry;
		}
	}
	return NULL;
}

const Elf64_Sym *elf_symbols_named(struct elf_symbols *symbols, const char *name)
{
	gpointer entry;

	if (!g_hash_table_lookup_extended(symbols->by_name, name, NULL, &entry)) {
		entry = (gpointer)search_by_name(symbols->tables, name);
		g_hash_table_insert(symbols->by_name, g_strdup(name), entry);
	}
	return entry;
}
