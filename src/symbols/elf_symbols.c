#include "symbols/elf_symbols.h"

#include "symbols/ranges.h"

#include <string.h>

/* How many functions that start nearer, such as labels in assembly code, may hide one. */
#define MAX_NEARER 32
#define ENTRIES_A_STRIDE (IMAGE_STRIDE / sizeof(Elf64_Sym))

struct table {
	struct image *image;
	const Elf64_Sym *entries;
	u32 count;
	const Elf_Data *strings;
	GArray *functions; /* sorted keys; built at first use */
};

struct elf_symbols {
	GArray *tables;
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
	for_each_item(struct table, table, symbols->tables)
		g_clear_pointer(&table->functions, g_array_unref);
	g_array_unref(symbols->tables);
	g_hash_table_unref(symbols->by_name);
	g_free(symbols);
}

void elf_symbols_add(struct elf_symbols *symbols, struct image *image)
{
	Elf *elf = image_elf(image);

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		struct table table = { .image = image };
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
		table.strings = elf_getdata(elf_getscn(elf, header.sh_link), NULL);
		if (table.strings && table.strings->d_buf)
			g_array_append_val(symbols->tables, table);
	}
}

static const char *name_of(const struct table *table, const Elf64_Sym *entry)
{
	const char *text = table->strings->d_buf;
	size_t size = table->strings->d_size, at = entry->st_name;

	return at < size && memchr(text + at, 0, size - at) ? text + at : "";
}

/* For a pass over the whole table, which is not to stay in memory. */
static const Elf64_Sym *pass_entry(const struct table *table, u32 number)
{
	if (number % ENTRIES_A_STRIDE == ENTRIES_A_STRIDE - 1)
		image_release(table->image);
	return &table->entries[number];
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

/* Eight bytes a function: the low half of its address, and the number of its entry. */
static u64 key_of(u64 address, u32 number)
{
	return address << 32 | number;
}

static int compare_keys(gconstpointer left, gconstpointer right)
{
	const u64 *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

static GArray *index_functions(const struct table *table)
{
	GArray *functions = g_array_new(false, false, sizeof(u64));

	for (u32 i = 0; i < table->count; i++) {
		const Elf64_Sym *entry = pass_entry(table, i);
		u64 key = key_of(entry->st_value, i);

		if (code_size(entry))
			g_array_append_val(functions, key);
	}
	image_release(table->image);
	g_array_sort(functions, compare_keys);
	return functions;
}

/* Lower is better: few leading underscores, then exported, then short. */
static u64 obscurity(const Elf64_Sym *entry, const char *name)
{
	u64 is_local = ELF64_ST_BIND(entry->st_info) == STB_LOCAL;

	return (u64)strspn(name, "_") << 33 | is_local << 32 | strcspn(name, "@");
}

/* The innermost function wins, and then the best of its aliases. */
static void consider(const Elf64_Sym *entry, const char *name, struct elf_function *function,
		     u64 *best)
{
	if (!*name || entry->st_value < function->start)
		return;
	if (entry->st_value > function->start)
		*function = (struct elf_function){ .start = entry->st_value };
	if (name[0] == '_' && name[1] != 'Z' && name[1] != 'R')
		function->has_reserved_alias = true;
	if (!function->name || obscurity(entry, name) < *best) {
		*best = obscurity(entry, name);
		function->name = name;
	}
}

bool elf_symbols_at(struct elf_symbols *symbols, u64 address, struct elf_function *function)
{
	u64 best = 0;

	*function = (struct elf_function){ 0 };
	for_each_item(struct table, table, symbols->tables) {
		guint count;

		table->functions = table->functions ?: index_functions(table);
		count = count_starting_by(table->functions, sizeof(u64),
					  key_of(address, G_MAXUINT32));
		for (guint back = 1; back <= MIN(count, MAX_NEARER); back++) {
			u64 key = g_array_index(table->functions, u64, count - back);
			const Elf64_Sym *entry;

			if (function->name && key < key_of(function->start, 0))
				break;
			entry = &table->entries[(u32)key];
			if (address - entry->st_value < code_size(entry))
				consider(entry, name_of(table, entry), function, &best);
		}
	}
	return function->name;
}

static bool has_text(const struct table *table, const char *name)
{
	size_t size = table->strings->d_size, length = strlen(name) + 1;

	for (size_t at = 0; at < size; at += IMAGE_STRIDE) {
		if (at)
			image_release(table->image);
		if (memmem((const char *)table->strings->d_buf + at,
			   MIN(size - at, IMAGE_STRIDE + length), name, length))
			return true;
	}
	return false;
}

/* Most searches are for a runtime that is not there, which the strings alone can show. */
static const Elf64_Sym *search_by_name(const GArray *tables, const char *name)
{
	for_each_item(const struct table, table, tables) {
		u32 count = has_text(table, name) ? table->count : 0;

		for (u32 i = 0; i < count; i++) {
			const Elf64_Sym *entry = pass_entry(table, i);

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
