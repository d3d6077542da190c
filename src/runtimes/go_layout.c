#include "runtimes/go_layout.h"

#include "common/memory.h"
#include "symbols/go_file.h"
#include "symbols/go_table.h"

#include <string.h>

#define MAX_CODE 2048
#define MAX_FIELDS 256
#define MAX_NAME 32

/* Offsets in abi.Type and in the pointer and struct types that extend it. */
enum {
	TYPE_NAME = 40,
	TYPE_ELEMENT = 48,
	TYPE_FIELDS = 56,
	TYPE_FIELD_COUNT = 64
};

/* And in abi.StructField. */
enum {
	FIELD_NAME = 0,
	FIELD_TYPE = 8,
	FIELD_OFFSET = 16,
	FIELD_BYTES = 24
};

static const struct wanted_field {
	const char *name;
	size_t slot; /* in struct go_config */
	bool in_m, optional;
} wanted_fields[] = {
	{ "m", offsetof(struct go_config, g_m), false, false },
	{ "sched", offsetof(struct go_config, g_sched), false, false },
	{ "atomicstatus", offsetof(struct go_config, g_status), false, false },
	{ "goid", offsetof(struct go_config, g_id), false, false },
	{ "trackingSeq", offsetof(struct go_config, g_switches), false, false },
	{ "g0", offsetof(struct go_config, m_g0), true, false },
	{ "gsignal", offsetof(struct go_config, m_gsignal), true, false },
	{ "curg", offsetof(struct go_config, m_curg), true, false },
	{ "vdsoSP", offsetof(struct go_config, m_vdso_sp), true, false },
	{ "vdsoPC", offsetof(struct go_config, m_vdso_pc), true, false },
	{ "isextra", offsetof(struct go_config, m_is_extra), true, true },
};

struct code {
	u64 address, size;
	u8 bytes[MAX_CODE];
};

/* A name is a byte of flags, its length and its text. */
static bool name_is(struct Elf *elf, u64 name, const char *wanted)
{
	size_t length = strlen(wanted);
	u8 bytes[2 + MAX_NAME];

	return go_file_read(elf, name, bytes, 2 + length) && bytes[1] == length &&
	       !memcmp(bytes + 2, wanted, length);
}

/* The address of a field's description in a struct type, or 0. */
static u64 find_field(struct Elf *elf, u64 type, const char *name)
{
	u64 field = go_file_pointer(elf, type + TYPE_FIELDS), count = 0;

	go_file_read(elf, type + TYPE_FIELD_COUNT, &count, sizeof(count));
	for (u64 i = 0; i < MIN(count, MAX_FIELDS); i++, field += FIELD_BYTES)
		if (name_is(elf, go_file_pointer(elf, field + FIELD_NAME), name))
			return field;
	return 0;
}

static bool field_offset(struct Elf *elf, u64 type, const char *name, void *offset)
{
	u64 field = find_field(elf, type, name);

	return field && go_file_read(elf, field + FIELD_OFFSET, offset, sizeof(u32));
}

static bool read_fields(struct Elf *elf, u64 g, struct go_config *config)
{
	u64 m_pointer = go_file_pointer(elf, find_field(elf, g, "m") + FIELD_TYPE);
	u64 m = go_file_pointer(elf, m_pointer + TYPE_ELEMENT);
	u32 guard;

	/* Every function's prologue relies on this one, so it checks how offsets are encoded. */
	if (!field_offset(elf, g, "stackguard0", &guard) || guard != sizeof(struct go_bounds))
		return false;
	for (u32 i = 0; i < G_N_ELEMENTS(wanted_fields); i++) {
		const struct wanted_field *field = &wanted_fields[i];

		if (!field_offset(elf, field->in_m ? m : g, field->name,
				  (u8 *)config + field->slot) &&
		    !field->optional)
			return false;
	}
	return true;
}

static bool read_code(struct module *module, const char *function, struct code *code)
{
	const struct go_table *table = module_go_table(module);

	if (!table || !go_table_find(table, function, &code->address, &code->size))
		return false;
	code->size = MIN(code->size, MAX_CODE);
	return go_file_read(module_elf(module), code->address, code->bytes, code->size);
}

static s64 immediate(const struct code *code, u64 at)
{
	s32 value = 0;

	if (at + sizeof(value) <= code->size)
		memcpy(&value, code->bytes + at, sizeof(value));
	return value;
}

/* The address that a 64-bit mov or lea at `at` names relative to itself, or 0. */
static u64 operand(const struct code *code, u64 at)
{
	const u8 *bytes = code->bytes + at;

	if (at + 7 > code->size || (bytes[0] & 0xfb) != 0x48 || (bytes[2] & 0xc7) != 0x05 ||
	    (bytes[1] != 0x89 && bytes[1] != 0x8b && bytes[1] != 0x8d))
		return 0;
	return code->address + at + 7 + immediate(code, at + 3);
}

static bool refers_to(const struct code *code, u64 address)
{
	for (u64 at = 0; at < code->size; at++)
		if (operand(code, at) == address)
			return true;
	return false;
}

/* allgadd appends to allgs: it names the three words of that slice, and its elements' type. */
static bool read_allgadd(const struct placed_module *placed, struct go_config *config)
{
	struct go_module module;
	struct code code;
	struct Elf *elf;
	u64 g = 0;

	if (!read_code(placed->module, "runtime.allgadd", &code))
		return false;
	elf = module_elf(placed->module);
	if (!go_file_module(elf, &module))
		return false;
	for (u64 at = 0; at < code.size; at++) {
		u64 address = operand(&code, at);
		u32 name;

		if (!address)
			continue;
		if (refers_to(&code, address + 8) && refers_to(&code, address + 16))
			config->allgs = address + placed->bias;
		if (go_file_read(elf, address + TYPE_NAME, &name, sizeof(name)) &&
		    name_is(elf, module.types + name, "*runtime.g"))
			g = go_file_pointer(elf, address + TYPE_ELEMENT);
	}
	return config->allgs && g && read_fields(elf, g, config);
}

/* morestack begins by loading g, in one of three ways. */
static enum probe_result read_g_slot(const struct placed_module *placed, pid_t pid, __s64 *slot)
{
	struct code code = { 0 };

	if (!read_code(placed->module, "runtime.morestack", &code))
		return PROBE_UNSUPPORTED;
	if (!memcmp(code.bytes, "\x64\x48\x8b", 3)) { /* mov %fs:SLOT */
		*slot = immediate(&code, 5);
	} else if (!memcmp(code.bytes, "\x48\xc7", 2)) { /* mov $SLOT, in a PIE */
		*slot = immediate(&code, 3);
	} else if (operand(&code, 0)) { /* from the GOT, once a library has been relocated */
		if (!memory_read(pid, operand(&code, 0) + placed->bias, slot, sizeof(*slot)) ||
		    !*slot)
			return PROBE_LATER;
	}
	return *slot < 0 ? PROBE_READY : PROBE_UNSUPPORTED;
}

enum probe_result go_layout_read(const struct placed_module *placed, pid_t pid,
				 struct go_config *config)
{
	enum probe_result result;

	*config = (struct go_config){ 0 };
	result = read_g_slot(placed, pid, &config->g_slot);
	if (result == PROBE_READY && !read_allgadd(placed, config))
		return PROBE_UNSUPPORTED;
	return result;
}
