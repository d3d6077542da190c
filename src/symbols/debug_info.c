#include "symbols/debug_info.h"

#include "symbols/excerpts.h"
#include "symbols/ranges.h"

#include <dwarf.h>

struct debug_info {
	struct image *image, *shared_image;
	struct excerpts *excerpts;
	Dwarf *shared;
	GArray *units; /* ranges whose value is a unit's offset */
	bool has_all_units;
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

static struct dwarf_bytes bytes_of(struct image *image, const char *section)
{
	const Elf_Data *data = image_section_data(image, section);

	return data ? (struct dwarf_bytes){ data->d_buf, (const u8 *)data->d_buf + data->d_size }
		    : (struct dwarf_bytes){ 0 };
}

/* libdw's own reader of .debug_aranges looks at every unit. */
static GArray *read_aranges(struct dwarf_bytes section)
{
	GArray *units = ranges_new();

	while (section.at < section.end) {
		struct dwarf_bytes set = take_bytes(&section, take_fixed(&section, sizeof(u32)));
		u64 version = take_fixed(&set, sizeof(u16)), unit = take_fixed(&set, sizeof(u32));

		/* What follows is padded to twice the size of an address. */
		if (version != 2 || take_fixed(&set, 6) != sizeof(u64))
			break;
		while (set.at < set.end) {
			u64 start = take_fixed(&set, sizeof(u64));
			u64 size = take_fixed(&set, sizeof(u64));

			if (start)
				ranges_add(units, start, start + size, unit);
		}
	}
	ranges_sort(units);
	return units;
}

/* clang leaves its units out of .debug_aranges. Searching them all would inflate them all. */
static bool was_built_without_clang(struct image *image)
{
	const Elf_Data *compilers = image_section_data(image, ".comment");

	return compilers && !memmem(compilers->d_buf, compilers->d_size, "clang", strlen("clang"));
}

struct debug_info *debug_info_open(struct image *image, const struct location *location)
{
	struct debug_info info = { .image = image, .excerpts = excerpts_new(image) };

	if (!info.excerpts)
		return NULL;
	info.shared_image = debug_file_find_shared(image, location);
	prepare_sections(info.shared_image);
	if (info.shared_image)
		info.shared = dwarf_begin_elf(image_elf(info.shared_image), DWARF_C_READ, NULL);
	prepare_sections(image);
	info.units = read_aranges(bytes_of(image, ".debug_aranges"));
	info.has_all_units = info.units->len && was_built_without_clang(image);
	return g_memdup2(&info, sizeof(info));
}

void debug_info_free(struct debug_info *info)
{
	if (!info)
		return;
	excerpts_free(info->excerpts);
	dwarf_end(info->shared);
	image_free(info->shared_image);
	g_array_unref(info->units);
	g_free(info);
}

Dwarf *debug_info_dwarf(const struct debug_info *info)
{
	return excerpts_whole(info->excerpts);
}

struct line_table *debug_info_line_table(const struct debug_info *info, Dwarf_Die *unit)
{
	struct line_sections sections = { bytes_of(info->image, ".debug_line"),
					  bytes_of(info->image, ".debug_line_str"),
					  bytes_of(info->image, ".debug_str") };
	Dwarf_Word offset = UINT64_MAX;
	Dwarf_Attribute attribute;
	const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));

	dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset);
	return line_table_new(&sections, offset, intern(directory));
}

void die_add_ranges(Dwarf_Die *die, GArray *ranges, u64 value)
{
	Dwarf_Addr base, start, end;

	/* Linkers leave the ranges of discarded code starting at zero. */
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start)
			ranges_add(ranges, start, end, value);
}

static void index_all_units(struct debug_info *info)
{
	Dwarf *dwarf = debug_info_dwarf(info);
	u64 released = 0;
	Dwarf_Die unit;

	g_array_set_size(info->units, 0);
	for (Dwarf_CU *cu = NULL; !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &unit, NULL);) {
		u64 offset;

		if (!unit.addr)
			continue;
		offset = dwarf_dieoffset(&unit) - dwarf_cuoffset(&unit);
		die_add_ranges(&unit, info->units, offset);
		if (offset - released > IMAGE_STRIDE) {
			image_release(info->image);
			released = offset;
		}
	}
	ranges_sort(info->units);
	info->has_all_units = true;
}

bool debug_info_unit_at(struct debug_info *info, u64 address, Dwarf_Die *unit, u64 *offset)
{
	const struct range *range;

	if (!info->has_all_units && !ranges_find(info->units, address))
		index_all_units(info);
	range = ranges_find(info->units, address);
	if (!range || !excerpts_unit(info->excerpts, range->value, unit))
		return false;
	if (info->shared)
		dwarf_setalt(dwarf_cu_getdwarf(unit->cu), info->shared);
	*offset = range->value;
	return true;
}
