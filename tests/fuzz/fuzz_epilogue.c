/* The input is machine code, which is decoded and followed to a return. */
#include "fuzz.h"
#include "symbols/epilogue.h"
#include "symbols/instruction.h"
#include "symbols/module.h"

struct file {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	u8 code[1024];
};

/* In a module, ASan would not see the decoder overstep. */
static void decode_alone(const u8 *code)
{
	g_autofree u8 *copy = g_memdup2(code, MAX_INSTRUCTION_BYTES);
	struct instruction instruction;

	if (instruction_decode(copy, &instruction))
		g_assert_true(instruction.size && instruction.size <= MAX_INSTRUCTION_BYTES);
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	struct file file = {
		.header = blank_elf_header,
		.segment = { .p_type = PT_LOAD, .p_flags = PF_X, .p_filesz = sizeof(file) },
	};
	struct module *module = module_new("code");

	file.header.e_phoff = offsetof(struct file, segment);
	file.header.e_phnum = 1;
	memcpy(file.code, bytes, MIN(size, sizeof(file.code)));
	decode_alone(file.code);
	module_load(module, image_copy(&file, sizeof(file)), NULL);
	cfi_rule_free(epilogue_rule(module, offsetof(struct file, code), size % 2));
	module_free(module);
	return 0;
}
