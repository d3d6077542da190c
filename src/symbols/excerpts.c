#include "symbols/excerpts.h"

#include "symbols/packed.h"

#include <dwarf.h>
#include <string.h>

#define WHOLE UINT64_MAX

struct excerpt {
	const u8 *bytes; /* NULL if they cannot be had */
	u8 *inflated;
	size_t size;
	bool needs_whole;
};

struct excerpts {
	struct image *image;
	const u8 *plain;
	struct packed *packed; /* or this */
	u64 size, room;
	Elf_Data *shown;     /* what every Dwarf of the file takes for the section */
	GHashTable *by_unit; /* its offset, or WHOLE -> struct excerpt */
	Dwarf *whole, *latest;
	u64 latest_unit;
};

static void excerpt_free(gpointer data)
{
	g_free(((struct excerpt *)data)->inflated);
	g_free(data);
}

struct excerpts *excerpts_new(struct image *image)
{
	Elf_Scn *section = image_section(image, ".debug_info");
	struct excerpts excerpts = { .image = image, .room = MAX_INFLATED_BYTES };
	GElf_Chdr packing;
	GElf_Shdr header;
	const u8 *bytes;

	if (!gelf_getshdr(section, &header) || header.sh_size < sizeof(packing))
		return NULL;
	bytes = image_bytes(image, header.sh_offset, header.sh_size);
	excerpts.shown = elf_getdata(section, NULL);
	if (!bytes || !excerpts.shown)
		return NULL;
	if (header.sh_flags & SHF_COMPRESSED) {
		header.sh_flags &= ~SHF_COMPRESSED;
		if (!gelf_getchdr(section, &packing) || packing.ch_type != ELFCOMPRESS_ZLIB ||
		    !gelf_update_shdr(section, &header))
			return NULL;
		excerpts.packed =
			packed_new(bytes + sizeof(packing), header.sh_size - sizeof(packing));
		excerpts.size = packing.ch_size;
	} else {
		excerpts.plain = bytes;
		excerpts.size = header.sh_size;
	}
	excerpts.by_unit = g_hash_table_new_full(NULL, NULL, NULL, excerpt_free);
	return g_memdup2(&excerpts, sizeof(excerpts));
}

void excerpts_free(struct excerpts *excerpts)
{
	if (!excerpts)
		return;
	dwarf_end(excerpts->latest);
	dwarf_end(excerpts->whole);
	g_hash_table_unref(excerpts->by_unit);
	packed_free(excerpts->packed);
	g_free(excerpts);
}

/* Reads a unit, which starts with its length, or the whole section. */
static const u8 *read_excerpt(struct excerpts *excerpts, u64 unit, struct excerpt *excerpt)
{
	u64 start = unit == WHOLE ? 0 : unit;
	u32 length;

	if (start + sizeof(length) > excerpts->size)
		return NULL;
	if (excerpts->plain)
		memcpy(&length, excerpts->plain + start, sizeof(length));
	else if (start > MAX_INFLATED_BYTES ||
		 !packed_read(excerpts->packed, start, (u8 *)&length, sizeof(length)))
		return NULL;
	excerpt->size = unit == WHOLE ? excerpts->size : sizeof(length) + length;
	if (excerpt->size > excerpts->size - start)
		return NULL;
	if (excerpts->plain)
		return excerpts->plain + start;
	if (excerpt->size > excerpts->room)
		return NULL;
	excerpts->room -= excerpt->size;
	excerpt->inflated = g_malloc(excerpt->size);
	memcpy(excerpt->inflated, &length, sizeof(length));
	if (!packed_read(excerpts->packed, start + sizeof(length),
			 excerpt->inflated + sizeof(length), excerpt->size - sizeof(length)))
		return NULL;
	return excerpt->inflated;
}

static bool refers_to_other_units(Dwarf_Die *unit)
{
	Dwarf_Abbrev *abbreviation;
	unsigned int form;
	size_t size;

	for (Dwarf_Off at = 0;
	     (abbreviation = dwarf_getabbrev(unit, at, &size)) != DWARF_END_ABBREV; at += size) {
		if (!abbreviation)
			return true;
		for (size_t i = 0; !dwarf_getabbrevattr(abbreviation, i, NULL, &form, NULL); i++)
			if (form == DW_FORM_ref_addr)
				return true;
	}
	return false;
}

/* Makes the section look as if it held only this, and opens `*dwarf` on it unless that is done. */
static struct excerpt *show(struct excerpts *excerpts, u64 unit, Dwarf **dwarf)
{
	struct excerpt *excerpt = g_hash_table_lookup(excerpts->by_unit, GSIZE_TO_POINTER(unit));

	if (!excerpt) {
		excerpt = g_new0(struct excerpt, 1);
		excerpt->bytes = read_excerpt(excerpts, unit, excerpt);
		g_hash_table_insert(excerpts->by_unit, GSIZE_TO_POINTER(unit), excerpt);
		image_release(excerpts->image);
	}
	if (!excerpt->bytes)
		return excerpt;
	excerpts->shown->d_buf = (void *)excerpt->bytes;
	excerpts->shown->d_size = excerpt->size;
	if (!*dwarf)
		*dwarf = dwarf_begin_elf(image_elf(excerpts->image), DWARF_C_READ, NULL);
	return excerpt;
}

Dwarf *excerpts_whole(struct excerpts *excerpts)
{
	show(excerpts, WHOLE, &excerpts->whole);
	return excerpts->whole;
}

static bool unit_in(Dwarf *dwarf, u64 offset, Dwarf_Die *unit)
{
	size_t header_size;
	Dwarf_Off next;

	return !dwarf_nextcu(dwarf, offset, &next, &header_size, NULL, NULL, NULL) &&
	       dwarf_offdie(dwarf, offset + header_size, unit);
}

bool excerpts_unit(struct excerpts *excerpts, u64 offset, Dwarf_Die *unit)
{
	struct excerpt *excerpt = g_hash_table_lookup(excerpts->by_unit, GSIZE_TO_POINTER(offset));

	if (!excerpt || !excerpt->needs_whole) {
		bool is_new = !excerpt;

		if (offset != excerpts->latest_unit)
			dwarf_end(g_steal_pointer(&excerpts->latest));
		excerpts->latest_unit = offset;
		excerpt = show(excerpts, offset, &excerpts->latest);
		if (unit_in(excerpts->latest, 0, unit) && !(is_new && refers_to_other_units(unit)))
			return true;
		excerpt->needs_whole = true;
	}
	return unit_in(excerpts_whole(excerpts), offset, unit);
}
