/* Our reading of line tables, compared with libdw's at every byte of a program. */
#include "symbols/module.h"

#include <unistd.h>

static const char *const builds[] = {
	"gcc -gdwarf-2 tests/workloads/native/odd_stacks.c",
	"gcc -gdwarf-4 -gz tests/workloads/classes.c",
	"gcc -gdwarf64 tests/workloads/native/odd_stacks.c",
	"gcc -flto -gz tests/workloads/native/odd_stacks.c",
	"g++ tests/workloads/native/queue.cc",
	"clang -gdwarf-4 tests/workloads/native/odd_stacks.c",
	"clang -gdwarf-5 -gz -fuse-ld=lld -ffunction-sections tests/workloads/classes.c",
};

static Dwarf_Line *line_by_libdw(Dwarf *dwarf, u64 address)
{
	Dwarf_Die unit;

	for (Dwarf_CU *cu = NULL; !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &unit, NULL);)
		if (dwarf_haspc(&unit, address) > 0)
			return dwarf_getsrc_die(&unit, address);
	return NULL;
}

static void compare(struct module *module, struct image *copy)
{
	Dwarf *dwarf = dwarf_begin_elf(image_elf(copy), DWARF_C_READ, NULL);
	u32 compared = 0;
	GElf_Shdr text;

	g_assert_nonnull(gelf_getshdr(image_section(copy, ".text"), &text));
	for (u64 address = text.sh_addr; address < text.sh_addr + text.sh_size; address++) {
		const struct frame *frame = module_frames(module, address)->frames[0];
		Dwarf_Line *line = line_by_libdw(dwarf, address);
		g_autofree char *path = NULL;
		int number;

		if (dwarf_lineno(line, &number)) {
			g_assert_null(frame->file);
			continue;
		}
		path = g_canonicalize_filename(dwarf_linesrc(line, NULL, NULL), NULL);
		g_assert_cmpstr(frame->file, ==, path);
		g_assert_cmpuint(frame->line, ==, number);
		compared++;
	}
	g_assert_cmpuint(compared, >, 50);
	dwarf_end(dwarf);
}

static void test_build(gconstpointer build)
{
	g_autofree char *path = NULL;
	g_autofree char *command = NULL;
	struct module *module;
	struct image *copy;
	int status;

	close(g_file_open_tmp(NULL, &path, NULL));
	command = g_strdup_printf("%s -O2 -g -D_GNU_SOURCE -o '%s'", (const char *)build, path);
	g_assert_true(g_spawn_command_line_sync(command, NULL, NULL, &status, NULL));
	g_assert_cmpint(status, ==, 0);
	module = module_new(path);
	module_load(module, image_open(root_own(), path), NULL);
	copy = image_open(root_own(), path);
	unlink(path);
	compare(module, copy);
	image_free(copy);
	module_free(module);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(builds); i++) {
		g_autofree char *name = g_strdup_printf("/lines/%zu", i);

		g_test_add_data_func(name, builds[i], test_build);
	}
	return g_test_run();
}
