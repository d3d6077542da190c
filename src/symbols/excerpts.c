#include "symbols/excerpts.h"

#include "symbols/packed.h"
#include "symbols/ranges.h"

#include <dwarf.h>
#include <string.h>

#define WHOLE UINT64_MAX

struct excerpt {
	u8 *bytes;
	size_t size;
	Dwarf *dwarf;
	Dwarf_Die unit; /* zeros unless the unit stands alone */
};

struct excerpts {
	struct image *image;
	struct packed *packed;
	u64 size, room;
	Elf_Data *shown;     /* what libdw takes for the section */
	GArray *units;	     /* ranges whose value is a unit's offset; built at first need */
	GHashTable *by_unit; /* its offset, or WHOLE -> struct excerpt */
};

/* One unit's part of .debug_aranges. Pairs of an address and a size follow. */
struct aranges_header {
	u32 length; /* of all that follows this field */
	u16 version;
	u32 unit;
	u8 address_size, padding[5];
} __attribute__((packed));

static void excerpt_free(gpointer data)
{
	struct excerpt *excerpt = data;

	dwarf_end(excerpt->dwarf);
	g_free(excerpt->bytes);
	g_free(excerpt);
}

struct excerpts *excerpts_new(struct image *image, Elf_Scn *section)
{
	struct excerpts *excerpts;
	GElf_Chdr packing;
	GElf_Shdr header;
	const u8 *bytes;
	Elf_Data *data;

	if (!gelf_getshdr(section, &header) || !gelf_getchdr(section, &packing) ||
	    packing.ch_type != ELFCOMPRESS_ZLIB || header.sh_size < sizeof(packing))
		return NULL;
	bytes = image_bytes(image, header.sh_offset, header.sh_size);
	data = elf_getdata(section, NULL);
	header.sh_flags &= ~SHF_COMPRESSED;
	if (!bytes || !data || !gelf_update_shdr(section, &header))
		return NULL;
	excerpts = g_new(struct excerpts, 1);
	*excerpts = (struct excerpts){
		.image = image,
		.packed = packed_new(bytes + sizeof(packing), header.sh_size - sizeof(packing)),
		.size = packing.ch_size,
		.room = MAX_INFLATED_BYTES,
		.shown = data,
		.by_unit = g_hash_table_new_full(NULL, NULL, NULL, excerpt_free),
	};
	return excerpts;
}

void excerpts_free(struct excerpts *excerpts)
{
	if (!excerpts)
		return;
	g_hash_table_unref(excerpts->by_unit);
	g_clear_pointer(&excerpts->units, g_array_unref);
	packed_free(excerpts->packed);
	g_free(excerpts);
}

/* libdw's own reader of this table looks at every unit. */
static GArray *read_aranges(const Elf_Data *data)
{
	GArray *units = ranges_new();
	struct aranges_header header;
	u64 pair[2];

	for (size_t at = 0, end; data && at + sizeof(header) <= data->d_size; at = end) {
		memcpy(&header, (const u8 *)data->d_buf + at, sizeof(header));
		end = at + sizeof(header.length) + header.length;
		if (end > data->d_size || header.address_size != sizeof(u64))
			break;
		for (at += sizeof(header); at + sizeof(pair) <= end; at += sizeof(pair)) {
			memcpy(pair, (const u8 *)data->d_buf + at, sizeof(pair));
			if (pair[0])
				ranges_add(units, pair[0], pair[0] + pair[1], header.unit);
		}
	}
	ranges_sort(units);
	return units;
}

/* Inflates a unit, which starts with its length, or the whole section. */
static bool read_excerpt(struct excerpts *excerpts, u64 unit, struct excerpt *excerpt)
{
	u64 start = unit == WHOLE ? 0 : unit;
	u32 length;

	if (start > MAX_INFLATED_BYTES ||
	    !packed_read(excerpts->packed, start, (u8 *)&length, sizeof(length)))
		return false;
	excerpt->size = unit == WHOLE ? excerpts->size : sizeof(length) + length;
	if (excerpt->size < sizeof(length) || excerpt->size > excerpts->room)
		return false;
	excerpts->room -= excerpt->size;
	excerpt->bytes = g_malloc(excerpt->size);
	memcpy(excerpt->bytes, &length, sizeof(length));
	return packed_read(excerpts->packed, start + sizeof(length),
			   excerpt->bytes + sizeof(length), excerpt->size - sizeof(length));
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

static void show(struct excerpts *excerpts, const struct excerpt *excerpt)
{
	excerpts->shown->d_buf = excerpt->bytes;
	excerpts->shown->d_size = excerpt->size;
}

/* Every Dwarf of one file reads the section through the same Elf_Data. */
static const struct excerpt *switch_to(struct excerpts *excerpts, u64 unit)
{
	struct excerpt *excerpt = g_hash_table_lookup(excerpts->by_unit, GSIZE_TO_POINTER(unit));
	Dwarf_CU *first;
	Dwarf_Die die;

	if (excerpt) {
		show(excerpts, excerpt);
		return excerpt;
	}
	excerpt = g_new0(struct excerpt, 1);
	g_hash_table_insert(excerpts->by_unit, GSIZE_TO_POINTER(unit), excerpt);
	if (!read_excerpt(excerpts, unit, excerpt))
		return excerpt;
	image_release(excerpts->image);
	show(excerpts, excerpt);
	excerpt->dwarf = dwarf_begin_elf(image_elf(excerpts->image), DWARF_C_READ, NULL);
	if (!dwarf_get_units(excerpt->dwarf, NULL, &first, NULL, NULL, &die, NULL) && die.addr &&
	    !refers_to_other_units(&die))
		excerpt->unit = die;
	return excerpt;
}

bool excerpts_unit_at(struct excerpts *excerpts, u64 address, Dwarf_Die *unit)
{
	const struct range *range;

	if (!excerpts->units)
		excerpts->units =
			read_aranges(image_section_data(excerpts->image, ".debug_aranges"));
	range = ranges_find(excerpts->units, address);
	if (!range)
		return false;
	*unit = switch_to(excerpts, range->value)->unit;
	return unit->addr;
}

Dwarf *excerpts_whole(struct excerpts *excerpts)
{
	return switch_to(excerpts, WHOLE)->dwarf;
}
