/* The input is a whole ELF file, whose code is unwound and named. */
#include "fuzz.h"
#include "symbols/module.h"

#define MAX_CODE_BYTES 256

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	static const u8 zeros[256];
	struct module *module = module_new("/library.so");
	struct user_stack stack = { .bytes = zeros, .size = sizeof(zeros) };
	GElf_Shdr text = { 0 };

	module_load(module, image_copy(bytes, size), NULL);
	module_symbol(module, "main", NULL, NULL);
	gelf_getshdr(image_section(module_image(module), ".text"), &text);
	for (u64 offset = 0; offset < MIN(text.sh_size, MAX_CODE_BYTES); offset += 7) {
		u64 address = module_address(module, text.sh_offset + offset);
		const struct cfi_rule *rule =
			module_rule(module, address) ?: module_derived_rule(module, address, false);
		struct registers registers = { 0 };

		if (rule)
			cfi_rule_step(rule, &stack, &registers);
		module_frames(module, address);
	}
	module_free(module);
	return 0;
}
