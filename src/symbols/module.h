/* What one ELF file says about its addresses. Each part is parsed when it is first needed. */
#pragma once

#include "symbols/cfi.h"
#include "symbols/debug_file.h"

/* A module with no contents yet. */
struct module *module_new(const char *path);

/* Frees it with its contents. */
void module_free(struct module *module);

/* Gives the module its contents, which it then owns. Debug files are looked for in `root`. */
void module_load(struct module *module, struct image *image, struct root *root);

/* Drops the contents, and all that was parsed from them. */
void module_unload(struct module *module);

/* The contents, or NULL. */
struct image *module_image(const struct module *module);

/* The ELF address of the code at an offset in the file; the offset itself if that is unknown. */
u64 module_address(struct module *module, u64 file_offset);

/* The same for the first executable segment that a mapping of `size` bytes takes in. */
u64 module_mapping_address(struct module *module, u64 file_offset, u64 size);

/* The `size` bytes of code at an ELF address, or NULL. */
const u8 *module_code(struct module *module, u64 address, u64 size);

/* Whether an ELF address is in the few instructions at which a program starts. */
bool module_is_entry(struct module *module, u64 address);

/* The unwind rule at an ELF address, or NULL. Cached. */
const struct cfi_rule *module_rule(struct module *module, u64 address);

/* The same for Go's code, whose own table comes first. */
const struct go_rule *module_go_rule(struct module *module, u64 address);

/* Like epilogue_rule(), but cached. */
const struct cfi_rule *module_derived_rule(struct module *module, u64 next, bool after_call);

/* The frames at an ELF address. Cached. */
const struct stack *module_frames(struct module *module, u64 address);
