#include "symbols/module.h"

#include "symbols/demangle.h"
#include "symbols/elf_symbols.h"
#include "symbols/epilogue.h"
#include "symbols/go_file.h"
#include "symbols/go_table.h"
#include "symbols/lines.h"
#include "symbols/ranges.h"
#include "symbols/roles.h"

#define ENTRY_CODE_BYTES 80
#define LARGE_FILE_BYTES (16 << 20)

/* All that is parsed from a module's image. */
struct contents {
	GArray *segments; /* executable ones: ranges of the file, whose value is their address */
	u64 entry;
	bool is_program, is_static;
	enum frame_role role;

	bool sought_debug_file, sought_debug_info, sought_eh_frame, sought_go_table;
	struct image *debug_file, *mini_debug_file;
	struct location debug_location;
	struct debug_info *debug_info;
	struct lines *lines;
	struct elf_symbols *symbols;
	Dwarf_CFI *eh_frame;
	struct go_table *go_table;

	GHashTable *rules;	   /* address -> struct cfi_rule, or NULL */
	GHashTable *derived_rules; /* likewise, by address * 2 + after_call */
	GHashTable *go_rules;	   /* address -> struct go_rule, or NULL */
	GHashTable *frames;	   /* address -> struct stack */
};

struct module {
	struct location location;
	struct image *image;
	struct contents *contents;
};

struct module *module_new(const char *path)
{
	struct module *module = g_new0(struct module, 1);

	module->location.path = intern(path);
	return module;
}

static void contents_free(struct contents *contents)
{
	g_hash_table_unref(contents->frames);
	g_hash_table_unref(contents->rules);
	g_clear_pointer(&contents->go_rules, g_hash_table_unref);
	go_table_free(contents->go_table);
	g_hash_table_unref(contents->derived_rules);
	dwarf_cfi_end(contents->eh_frame);
	elf_symbols_free(contents->symbols);
	lines_free(contents->lines);
	debug_info_free(contents->debug_info);
	image_free(contents->mini_debug_file);
	image_free(contents->debug_file);
	g_array_unref(contents->segments);
	g_free(contents);
}

void module_unload(struct module *module)
{
	g_clear_pointer(&module->contents, contents_free);
	g_clear_pointer(&module->image, image_free);
	g_clear_pointer(&module->location.root, root_unref);
}

void module_load(struct module *module, struct image *image, struct root *root)
{
	module_unload(module);
	module->image = image;
	module->location.root = root_ref(root);
}

void module_free(struct module *module)
{
	module_unload(module);
	g_free(module);
}

const char *module_path(const struct module *module)
{
	return module->location.path;
}

struct image *module_image(const struct module *module)
{
	return module->image;
}

Elf *module_elf(struct module *module)
{
	return image_elf(module->image);
}

/* Only this flag tells a static position-independent program from a shared library. */
static bool is_marked_as_program(struct image *image)
{
	Elf_Data *dynamic = image_section_data(image, ".dynamic");
	GElf_Dyn entry;

	for (int i = 0; dynamic && gelf_getdyn(dynamic, i, &entry); i++)
		if (entry.d_tag == DT_FLAGS_1)
			return entry.d_un.d_val & DF_1_PIE;
	return false;
}

static void read_headers(struct module *module, struct contents *contents)
{
	Elf *elf = module_elf(module);
	bool has_interpreter = false;
	GElf_Ehdr header = { 0 };
	GElf_Phdr segment;

	gelf_getehdr(elf, &header);
	for (int i = 0; i < header.e_phnum && gelf_getphdr(elf, i, &segment); i++) {
		has_interpreter |= segment.p_type == PT_INTERP;
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
			ranges_add(contents->segments, segment.p_offset,
				   segment.p_offset + segment.p_filesz, segment.p_vaddr);
	}
	contents->is_program = header.e_type == ET_EXEC || is_marked_as_program(module->image);
	contents->entry = header.e_entry;
	contents->is_static = contents->is_program && !has_interpreter;
	contents->role = role_of_module(module_path(module), contents->is_program);
}

static struct contents *contents_of(struct module *module)
{
	struct contents *contents = module->contents;

	if (contents)
		return contents;
	contents = module->contents = g_new0(struct contents, 1);
	contents->segments = ranges_new();
	contents->rules = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)cfi_rule_free);
	contents->derived_rules =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)cfi_rule_free);
	contents->frames = g_hash_table_new(NULL, NULL);
	read_headers(module, contents);
	return contents;
}

u64 module_mapping_address(struct module *module, u64 file_offset, u64 size)
{
	for_each_item(const struct range, segment, contents_of(module)->segments)
		if (file_offset < segment->end && segment->start < file_offset + size)
			return segment->value + file_offset - segment->start;
	return file_offset;
}

u64 module_address(struct module *module, u64 file_offset)
{
	return module_mapping_address(module, file_offset, 1);
}

const u8 *module_code(struct module *module, u64 address, u64 size)
{
	for_each_item(const struct range, segment, contents_of(module)->segments)
		if (address - segment->value < segment->end - segment->start)
			return image_bytes(module->image, segment->start + address - segment->value,
					   size);
	return NULL;
}

bool module_is_entry(struct module *module, u64 address)
{
	u64 entry = contents_of(module)->entry;

	return entry && address - entry < ENTRY_CODE_BYTES;
}

/* The file that has the DWARF, if any has: the module's own, or a separate one. */
static struct image *debug_image(struct module *module)
{
	struct contents *contents = contents_of(module);

	if (!contents->sought_debug_file && !image_section(module->image, ".debug_info"))
		contents->debug_file = debug_file_find(module->image, &module->location,
						       &contents->debug_location);
	contents->sought_debug_file = true;
	return contents->debug_file ? contents->debug_file : module->image;
}

static struct debug_info *debug_info_of(struct module *module)
{
	struct contents *contents = contents_of(module);
	struct image *image = debug_image(module);

	if (!contents->sought_debug_info)
		contents->debug_info =
			debug_info_open(image, contents->debug_file ? &contents->debug_location
								    : &module->location);
	contents->sought_debug_info = true;
	return contents->debug_info;
}

static struct elf_symbols *symbols_of(struct module *module)
{
	struct contents *contents = contents_of(module);

	if (contents->symbols)
		return contents->symbols;
	contents->symbols = elf_symbols_new();
	elf_symbols_add(contents->symbols, module->image);
	if (debug_image(module) != module->image) {
		elf_symbols_add(contents->symbols, contents->debug_file);
	} else {
		contents->mini_debug_file = debug_file_unpack_mini(module->image);
		elf_symbols_add(contents->symbols, contents->mini_debug_file);
	}
	return contents->symbols;
}

bool module_symbol(struct module *module, const char *name, u64 *address, u64 *size)
{
	const Elf64_Sym *symbol = elf_symbols_named(symbols_of(module), name);

	if (symbol && address)
		*address = symbol->st_value;
	if (symbol && size)
		*size = symbol->st_size;
	return symbol;
}

enum module_detail module_detail(struct module *module)
{
	if (!module_elf(module))
		return DETAIL_UNREADABLE;
	if (module_go_table(module))
		return DETAIL_LINES;
	if (!image_section(module->image, ".eh_frame") &&
	    !image_section(debug_image(module), ".debug_frame"))
		return DETAIL_NO_UNWINDING;
	if (image_section(debug_image(module), ".debug_info"))
		return DETAIL_LINES;
	return image_section(debug_image(module), ".symtab") ||
			       image_section(module->image, ".gnu_debugdata")
		       ? DETAIL_NAMES
		       : DETAIL_EXPORTS;
}

enum frame_role module_role(struct module *module)
{
	return contents_of(module)->role;
}

bool module_is_go(struct module *module)
{
	return go_file_is_go(module_elf(module));
}

const struct go_table *module_go_table(struct module *module)
{
	struct contents *contents = contents_of(module);

	if (!contents->sought_go_table && (contents->go_table = go_table_open(module_elf(module))))
		contents->go_rules = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	contents->sought_go_table = true;
	return contents->go_table;
}

const struct go_rule *module_go_rule(struct module *module, u64 address)
{
	const struct go_table *table = module_go_table(module);
	gpointer key = GSIZE_TO_POINTER(address), kept = NULL;
	struct go_rule rule;

	if (table && !g_hash_table_lookup_extended(module->contents->go_rules, key, NULL, &kept)) {
		kept = go_table_rule(table, address, &rule) ? g_memdup2(&rule, sizeof(rule)) : NULL;
		g_hash_table_insert(module->contents->go_rules, key, kept);
	}
	return kept;
}

static struct cfi_rule *find_rule(struct module *module, u64 address)
{
	struct contents *contents = contents_of(module);
	struct cfi_rule *rule;

	if (!contents->sought_eh_frame)
		contents->eh_frame = cfi_table_open(module->image);
	contents->sought_eh_frame = true;
	rule = cfi_rule_new(contents->eh_frame, address);
	if (rule || !image_section(debug_image(module), ".debug_frame") || !debug_info_of(module))
		return rule;
	return cfi_rule_new(dwarf_getcfi(debug_info_dwarf(contents->debug_info)), address);
}

const struct cfi_rule *module_rule(struct module *module, u64 address)
{
	GHashTable *rules = contents_of(module)->rules;
	gpointer rule;

	if (!g_hash_table_lookup_extended(rules, GSIZE_TO_POINTER(address), NULL, &rule)) {
		rule = find_rule(module, address);
		g_hash_table_insert(rules, GSIZE_TO_POINTER(address), rule);
	}
	return rule;
}

const struct cfi_rule *module_derived_rule(struct module *module, u64 next, bool after_call)
{
	GHashTable *rules = contents_of(module)->derived_rules;
	gpointer key = GSIZE_TO_POINTER(next * 2 + after_call), rule;

	if (!g_hash_table_lookup_extended(rules, key, NULL, &rule)) {
		rule = epilogue_rule(module, next, after_call);
		g_hash_table_insert(rules, key, rule);
	}
	return rule;
}

/* Fills an empty array with at least one struct frame, and returns the role of their code. */
static enum frame_role describe(struct module *module, u64 address, GArray *frames)
{
	struct contents *contents = contents_of(module);
	struct elf_function function;

	if (!contents->lines && debug_info_of(module))
		contents->lines = lines_new(contents->debug_info);
	if (contents->lines)
		lines_at(contents->lines, address, frames);
	if (!frames->len)
		g_array_set_size(frames, 1);
	if (!elf_symbols_at(symbols_of(module), address, &function))
		return module_is_entry(module, address) && contents->is_program ? ROLE_RUNTIME
										: contents->role;
	g_array_index(frames, struct frame, frames->len - 1).function = function.name;
	return contents->is_static ? role_of_static_function(&function) : contents->role;
}

static const struct stack *find_frames(struct module *module, u64 address)
{
	g_autoptr(GArray) frames = g_array_new(false, true, sizeof(struct frame));
	g_autoptr(GPtrArray) interned = g_ptr_array_new();
	enum frame_role role = describe(module, address, frames);

	for_each_item(struct frame, frame, frames) {
		g_autofree char *name = frame->function ? demangle(frame->function) : NULL;

		frame->function = name;
		frame->module = module_path(module);
		frame->offset = name ? 0 : address;
		frame->kind = FRAME_NATIVE;
		frame->role = role;
		frame->role = role_of_frame(frame);
		g_ptr_array_add(interned, (gpointer)frame_intern(frame));
	}
	return stack_intern((const struct frame *const *)interned->pdata, interned->len);
}

/* From a small file ever more rarely, so that fetching the pages again never adds up to much. */
static void release_pages(struct image *image, guint lookups)
{
	if (image && (image_size(image) > LARGE_FILE_BYTES || __builtin_popcount(lookups) == 1))
		image_release(image);
}

const struct stack *module_frames(struct module *module, u64 address)
{
	GHashTable *cache = contents_of(module)->frames;
	const struct stack *frames = g_hash_table_lookup(cache, GSIZE_TO_POINTER(address));

	if (!frames) {
		const struct go_table *table = module_go_table(module);

		frames = table ? go_table_frames(table, address, module_path(module)) : NULL;
		frames = frames ?: find_frames(module, address);
		g_hash_table_insert(cache, GSIZE_TO_POINTER(address), (gpointer)frames);
		release_pages(module->image, g_hash_table_size(cache));
		release_pages(module->contents->debug_file, g_hash_table_size(cache));
	}
	return frames;
}
