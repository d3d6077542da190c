/* Go's table against what binutils reads from the same program's symbols, and damaged copies. */
#include "go_build.h"
#include "symbols/go_file.h"
#include "symbols/go_role.h"
#include "symbols/go_table.h"

#include <libelf.h>
#include <sanitizer/asan_interface.h>
#include <string.h>

static const char source[] = "package main\n"
			     "func inner() { println() }\n"
			     "func outer() { inner() }\n"
			     "func main() { outer() }\n";

struct built {
	char *image;
	size_t size;
	char *symbols; /* as nm prints them */
};

static bool build(const char *flags, struct built *built)
{
	struct go_build files;

	if (!go_build(source, flags, &files))
		return false;
	g_assert_true(g_file_get_contents(files.program, &built->image, &built->size, NULL));
	built->symbols = g_steal_pointer(&files.symbols);
	go_build_clear(&files);
	return true;
}

/* GLib abandons its table of interned strings, on purpose, each time that it outgrows it. */
const char *__asan_default_options(void)
{
	return "detect_leaks=0";
}

static const struct frame *outermost(const struct stack *stack)
{
	return stack->frames[stack->depth - 1];
}

static void check_symbols(const struct go_table *table, const char *symbols)
{
	g_autoptr(GRegex) function =
		g_regex_new("^(\\w+) [tT] ((?:runtime|main)\\.\\w+)$", G_REGEX_MULTILINE, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	u32 checked = 0;

	for (g_regex_match(function, symbols, 0, &match); g_match_info_matches(match);
	     g_match_info_next(match, NULL)) {
		g_autofree char *address = g_match_info_fetch(match, 1);
		g_autofree char *name = g_match_info_fetch(match, 2);
		const struct stack *stack =
			go_table_frames(table, g_ascii_strtoull(address, NULL, 16), "main");

		if (g_str_has_suffix(name, "text") || (stack && !stack->depth))
			continue;
		g_assert_nonnull(stack);
		g_assert_cmpstr(outermost(stack)->function, ==, name);
		g_assert_cmpint(outermost(stack)->role == ROLE_APPLICATION, ==, name[0] == 'm');
		checked++;
	}
	g_assert_cmpuint(checked, >, 500);
}

static void check_inlining(const struct go_table *table)
{
	const char *const names[] = { "main.inner", "main.outer", "main.main" };
	const struct stack *stack;
	struct go_rule rule;
	u64 address, size, end;

	g_assert_true(go_table_find(table, "main.main", &address, &size));
	g_assert_true(go_table_rule(table, address, &rule));
	g_assert_cmpuint(rule.frame_size, ==, 0);
	for (end = address + size; (stack = go_table_frames(table, address, "main"))->depth < 3;)
		g_assert_cmpuint(++address, <, end);
	for (u32 i = 0; i < G_N_ELEMENTS(names); i++) {
		g_assert_cmpstr(stack->frames[i]->function, ==, names[i]);
		g_assert_true(g_str_has_suffix(stack->frames[i]->file, "/main.go"));
		g_assert_cmpuint(stack->frames[i]->line, ==, i + 2);
		g_assert_cmpint(stack->frames[i]->inlined, ==, i < 2);
	}
	g_assert_true(go_table_rule(table, address, &rule));
	g_assert_cmpuint(rule.frame_size, >, 0);
}

static void test_build(gconstpointer flags)
{
	struct go_table *table;
	struct built built;
	Elf *elf;

	if (!build(flags, &built))
		return;
	elf = elf_memory(built.image, built.size);
	table = go_table_open(elf);
	g_assert_nonnull(table);
	check_symbols(table, built.symbols);
	check_inlining(table);
	g_assert_null(go_table_frames(table, 1, "main"));
	go_table_free(table);
	elf_end(elf);
	g_free(built.image);
	g_free(built.symbols);
}

/* Returns how many addresses still have a function. The sanitizers judge the rest. */
static u32 read_everywhere(Elf *elf, u64 text)
{
	struct go_table *table = go_table_open(elf);
	struct go_rule rule;
	u32 named = 0;

	for (u64 offset = 0; table && offset < 300000; offset += 997) {
		go_table_rule(table, text + offset, &rule);
		named += go_table_frames(table, text + offset, "main") != NULL;
	}
	go_table_free(table);
	return named;
}

static void test_damage(void)
{
	g_autofree u8 *saved = NULL;
	struct go_module module;
	struct built built;
	size_t size;
	u8 *bytes;
	Elf *elf;

	if (!build("", &built))
		return;
	elf = elf_memory(built.image, built.size);
	g_assert_true(go_file_module(elf, &module));
	bytes = (u8 *)go_file_bytes(elf, module.table, &size);
	saved = g_memdup2(bytes, size);
	g_assert_cmpuint(read_everywhere(elf, module.text), >, 250);
	bytes[0] = 0xf2;
	g_assert_cmpuint(read_everywhere(elf, module.text), ==, 0);
	for (u32 round = 0; round < 100; round++) {
		/* Odd rounds damage the header alone. */
		s32 reach = round % 2 ? 72 : (s32)size;

		memcpy(bytes, saved, size);
		for (s32 i = 0; i < reach / 30; i++)
			bytes[g_test_rand_int_range(8, reach)] = g_test_rand_int();
		read_everywhere(elf, module.text);
	}
	elf_end(elf);
	g_free(built.image);
	g_free(built.symbols);
}

static void test_roles(void)
{
	static const struct {
		const char *root, *main, *file;
		enum frame_role role;
	} rows[] = {
		{ "/go/src/", "/a/main.go", "/go/src/runtime/proc.go", ROLE_RUNTIME },
		{ "/go/src/", "/a/main.go", "/go/src/internal/runtime/sys/a.s", ROLE_RUNTIME },
		{ "/go/src/", "/a/main.go", "/go/src/runtime/pprof/pprof.go", ROLE_LIBRARY },
		{ "/go/src/", "/a/main.go", "/go/src/net/http/client.go", ROLE_LIBRARY },
		{ "/go/src/", "/a/main.go", "/a/runtime/jobs.go", ROLE_APPLICATION },
		{ "/go/src/", "/a/main.go", "/a/vendor/x.org/db/db.go", ROLE_LIBRARY },
		{ "/go/src/", "/a/main.go", "/m/x.org/db@v1.2.3/db.go", ROLE_LIBRARY },
		{ "/go/src/", "/a/main.go", "_cgo_gotypes.go", ROLE_LIBRARY },
		{ "/go/src/", "/m/x.org/a@v1.0.0/cmd/main.go", "/m/x.org/a@v1.0.0/lib/a.go",
		  ROLE_APPLICATION },
		{ "", "shop/main.go", "runtime/proc.go", ROLE_RUNTIME },
		{ "", "shop/main.go", "net/http/client.go", ROLE_LIBRARY },
		{ "", "shop/main.go", "shop/net/client.go", ROLE_APPLICATION },
		{ "", "shop/main.go", "x.org/db@v1.2.3/db.go", ROLE_LIBRARY },
		{ "", "x.org/a@v1.0.0/main.go", "x.org/a@v1.0.0/main.go", ROLE_APPLICATION },
	};

	for (u32 i = 0; i < G_N_ELEMENTS(rows); i++) {
		g_autofree char *goexit = g_strconcat(rows[i].root, "runtime/asm_amd64.s", NULL);
		struct go_roots roots = go_roots_from(goexit, rows[i].main);

		if (go_role(&roots, rows[i].file) != rows[i].role)
			g_test_fail_printf("wrong role for %s", rows[i].file);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	elf_version(EV_CURRENT);
	g_test_add_data_func("/go_table/plain", "", test_build);
	g_test_add_data_func("/go_table/trimmed", "-trimpath", test_build);
	g_test_add_data_func("/go_table/external_pie", "-buildmode=pie -ldflags=-linkmode=external",
			     test_build);
	g_test_add_data_func(
		"/go_table/lld_pie",
		"-buildmode=pie -ldflags='-linkmode=external -extldflags=-fuse-ld=lld'",
		test_build);
	g_test_add_func("/go_table/damage", test_damage);
	g_test_add_func("/go_table/roles", test_roles);
	return g_test_run();
}
