/* The symbol tables of one module, from however many files they come. */
#pragma once

#include "symbols/image.h"

struct elf_symbols;

/* The function around an address. */
struct elf_function {
	const char *name; /* the most public of its aliases, still mangled */
	u64 start;
	bool has_reserved_alias; /* one like "__read", which only a C library may define */
};

/* No symbols yet. */
struct elf_symbols *elf_symbols_new(void);

/* Accepts NULL. */
void elf_symbols_free(struct elf_symbols *symbols);

/* Adds the tables of `image`, which may be NULL and must outlive them. Call it before any lookup.
 */
void elf_symbols_add(struct elf_symbols *symbols, struct image *image);

/* Finds the function whose extent holds `address`; never merely the nearest. */
bool elf_symbols_at(struct elf_symbols *symbols, u64 address, struct elf_function *function);

/* The defined symbol called `name`, or NULL. */
const Elf64_Sym *elf_symbols_named(struct elf_symbols *symbols, const char *name);
