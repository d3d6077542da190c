#include "symbols/debug_info.h"

#include "symbols/excerpts.h"
#include "symbols/ranges.h"

struct debug_info {
	struct excerpts *excerpts; /* if .debug_info is compressed */
	Dwarf *dwarf;		   /* if it is not */
	struct image *shared_image;
	Dwarf *shared;
	GArray *units; /* ranges whose value is a unit's offset; built at first need */
};

/* libdw would inflate most of these for nothing, and open whatever path the last one names. */
static const char *const unwanted_sections[] = {
	"*debug_loc*", "*debug_mac*", "*debug_pub*", "*debug_types*", "*debugaltlink*",
};

static bool is_wanted(const char *name)
{
	for (size_t i = 0; name && i < G_N_ELEMENTS(unwanted_sections); i++)
		if (g_pattern_match_simple(unwanted_sections[i], name))
			return false;
	return true;
}

/* libdw would inflate a section itself, but without a limit, and keep its packed pages too. */
static bool inflate_section(struct image *image, Elf_Scn *section, u64 *room)
{
	GElf_Chdr packing;

	if (!gelf_getchdr(section, &packing))
		return true;
	if (packing.ch_size > *room || elf_compress(section, 0, 0) <= 0)
		return false;
	*room -= packing.ch_size;
	image_release(image);
	return true;
}

/* Leaves libdw only sections that are wanted, and need no inflating. */
static void prepare_sections(struct image *image)
{
	Elf *elf = image_elf(image);
	u64 room = MAX_INFLATED_BYTES;
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names))
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;

		if (!gelf_getshdr(section, &header) ||
		    (is_wanted(elf_strptr(elf, names, header.sh_name)) &&
		     inflate_section(image, section, &room)))
			continue;
		header.sh_type = SHT_NOBITS;
		gelf_update_shdr(section, &header);
	}
}

static Dwarf *begin_dwarf(struct image *image)
{
	return image_elf(image) ? dwarf_begin_elf(image_elf(image), DWARF_C_READ, NULL) : NULL;
}

struct debug_info *debug_info_open(struct image *image, const struct location *location)
{
	struct debug_info *info = g_new0(struct debug_info, 1);

	info->shared_image = debug_file_find_shared(image, location);
	prepare_sections(info->shared_image);
	info->shared = begin_dwarf(info->shared_image);
	info->excerpts = excerpts_new(image, image_section(image, ".debug_info"));
	prepare_sections(image);
	if (!info->excerpts)
		info->dwarf = begin_dwarf(image);
	if (info->excerpts || info->dwarf)
		return info;
	debug_info_free(info);
	return NULL;
}

void debug_info_free(struct debug_info *info)
{
	if (!info)
		return;
	dwarf_end(info->dwarf);
	excerpts_free(info->excerpts);
	dwarf_end(info->shared);
	image_free(info->shared_image);
	g_clear_pointer(&info->units, g_array_unref);
	g_free(info);
}

Dwarf *debug_info_dwarf(const struct debug_info *info)
{
	return info->excerpts ? excerpts_whole(info->excerpts) : info->dwarf;
}

void die_add_ranges(Dwarf_Die *die, GArray *ranges)
{
	Dwarf_Addr base, start, end;

	/* Code that the linker discarded is left at address 0. */
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start)
			ranges_add(ranges, start, end, dwarf_dieoffset(die));
}

static GArray *index_units(Dwarf *dwarf)
{
	GArray *units = ranges_new();
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL);)
		if (die.addr)
			die_add_ranges(&die, units);
	ranges_sort(units);
	return units;
}

static bool find_unit(struct debug_info *info, u64 address, Dwarf_Die *unit)
{
	const struct range *range;
	Dwarf *dwarf;

	if (info->excerpts && excerpts_unit_at(info->excerpts, address, unit))
		return true;
	dwarf = debug_info_dwarf(info);
	/* This needs .debug_aranges, which clang leaves out. */
	if (dwarf_addrdie(dwarf, address, unit) && dwarf_haspc(unit, address) > 0)
		return true;
	if (!info->units)
		info->units = index_units(dwarf);
	range = ranges_find(info->units, address);
	return range && dwarf_offdie(dwarf, range->value, unit);
}

bool debug_info_unit_at(struct debug_info *info, u64 address, Dwarf_Die *unit)
{
	if (!find_unit(info, address, unit))
		return false;
	if (info->shared)
		dwarf_setalt(dwarf_cu_getdwarf(unit->cu), info->shared);
	return true;
}
