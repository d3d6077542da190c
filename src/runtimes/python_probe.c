#include "runtimes/python.h"
#include "runtimes/python_layouts.h"

#include <gelf.h>
#include <string.h>

#define FINAL_RELEASE 0xf0 /* the last byte of PY_VERSION_HEX */
#define VERSION(minor) (0x03000000 | (minor) << 16 | FINAL_RELEASE)

/* Py_Version starts at 3.11. Each earlier version is known by a function that it introduced. */
static const struct {
	const char *symbol;
	u32 version;
} introductions[] = {
	{ "Py_NewRef", VERSION(10) },
	{ "PyFrame_GetCode", VERSION(9) },
	{ "PyConfig_Read", VERSION(8) },
};

/* Builds whose objects may be laid out differently, by a symbol that only they export. */
static const struct {
	const char *symbol, *description;
} odd_builds[] = {
	{ "_Py_DecRefShared", "a free-threaded build" },
	{ "_Py_NegativeRefcount", "a debug build" },
};

static bool defines(struct module *module, const char *name)
{
	u64 address, size;

	return module_symbol(module, name, &address, &size);
}

/* The constant at an ELF address, or 0. */
static u32 constant_at(struct module *module, u64 address)
{
	Elf *elf = module_elf(module);
	GElf_Phdr segment;

	for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
		u64 inside = address - segment.p_vaddr;
		Elf_Data *data;

		if (segment.p_type != PT_LOAD || inside >= segment.p_filesz)
			continue;
		data = elf_getdata_rawchunk(elf, (s64)(segment.p_offset + inside), sizeof(u32),
					    ELF_T_WORD);
		return data ? *(u32 *)data->d_buf : 0;
	}
	return 0;
}

/* As PY_VERSION_HEX, or 0 if it is older than all that are known. */
static u32 version_of(struct module *module)
{
	u64 address, size;

	if (module_symbol(module, "Py_Version", &address, &size))
		return constant_at(module, address);
	for (size_t i = 0; i < G_N_ELEMENTS(introductions); i++)
		if (defines(module, introductions[i].symbol))
			return introductions[i].version;
	return 0;
}

/* The module's layout, or NULL with what it is instead. */
static const struct python_layout *layout_of(struct module *module, const char **description)
{
	u32 version = version_of(module);

	for (size_t i = 0; i < G_N_ELEMENTS(odd_builds); i++) {
		*description = odd_builds[i].description;
		if (defines(module, odd_builds[i].symbol))
			return NULL;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(python_layouts); i++)
		if ((version & ~0xff00U) == (u32)VERSION(python_layouts[i].minor))
			return &python_layouts[i];
	*description = version && (version & 0xff) != FINAL_RELEASE ? "a pre-release"
								    : "an unknown version";
	return NULL;
}

enum probe_result python_probe(struct program *program)
{
	struct python_config *config = (void *)program->config.data;
	const struct placed_module *placed;
	const struct python_layout *layout;
	const char *description;
	u64 address, size;

	placed = program_symbol(program, "PyEval_EvalCode", &address);
	if (!placed)
		return PROBE_ABSENT;
	program->module = placed->module;
	/* A program that embeds libpython may hold the live copy of a variable, so ask every
	 * module. */
	placed = program_symbol(program, "_PyRuntime", &address);
	if (placed && module_symbol(placed->module, "_PyRuntime", &address, &size)) {
		config->runtime = address + placed->bias;
		config->runtime_size = size;
	}
	layout = layout_of(program->module, &description);
	if (layout && program_symbol(program, "PyCode_Type", &address)) {
		config->code_type = address;
		config->layout = *layout;
		return PROBE_READY;
	}
	program_notice(program,
		       "%s is %s of Python, so its stacks show native frames only; "
		       "use a standard build of CPython 3.%u to 3.%u for Python frames.",
		       module_path(program->module), layout ? "an incomplete build" : description,
		       python_layouts[0].minor,
		       python_layouts[G_N_ELEMENTS(python_layouts) - 1].minor);
	return PROBE_UNSUPPORTED;
}
