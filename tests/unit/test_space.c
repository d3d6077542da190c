/* Files that vanish, change or lie, and what a process may and may not be shown. */
#include "symbols/symbols.h"

#include <fcntl.h>
#include <gelf.h>
#include <grp.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define BASE UINT64_C(0x10000000)
#define NO_PROCESS G_MAXINT32
#define USER 4242
#define GROUP 4243

static struct symbols *symbols;
static char *library; /* a shared library's bytes, with one function, "function_0000" */
static size_t library_size;
static u64 function_address;

static void run(const char *command)
{
	int status;

	g_assert_true(g_spawn_command_line_sync(command, NULL, NULL, &status, NULL));
	g_assert_cmpint(status, ==, 0);
}

/* Keeps the inode if the file exists. */
static void write_file(const char *path, const char *bytes, size_t size, int mode)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, mode);

	g_assert_cmpint(write(fd, bytes, size), ==, size);
	close(fd);
}

static void write_text(const char *path, const char *text, int mode)
{
	write_file(path, text, strlen(text), mode);
}

static void write_library(const char *path, int number)
{
	g_autofree char *bytes = g_memdup2(library, library_size);
	g_autofree char *name = g_strdup_printf("function_%04d", number);

	for (char *at = bytes; (at = memmem(at, bytes + library_size - at, "function_0000", 13));
	     at++)
		memcpy(at, name, 13);
	unlink(path);
	write_file(path, bytes, library_size, 0644);
}

/* The linker has laid the library out so that offsets and addresses are equal. */
static struct mapping mapping_of(const char *path)
{
	g_autofree char *absolute = g_canonicalize_filename(path, NULL);
	struct stat status;

	g_assert_no_errno(stat(path, &status));
	return (struct mapping){ .start = BASE,
				 .end = BASE + 4 * PAGE_BYTES,
				 .device = status.st_dev,
				 .inode = status.st_ino,
				 .path = intern(absolute) };
}

static struct space *space_with(struct mapping mapping)
{
	struct space *space = space_open(symbols, NO_PROCESS);

	space_map(space, &mapping);
	return space;
}

static const char *name_in(struct space *space)
{
	return space_frames(space, BASE + function_address)->frames[0]->function;
}

static void assert_name_and_free(struct space *space, const char *name)
{
	g_assert_cmpstr(name_in(space), ==, name);
	space_free(space);
}

static void build_library(void)
{
	struct space *space;
	u64 size;

	write_text("library.c",
		   "static int twice(int x) { return 2 * x; }\n"
		   "int function_0000(int x) { return twice(x); }\n",
		   0644);
	run("gcc -g -O2 -shared -nostdlib library.c -o library.so");
	run("objcopy --compress-debug-sections library.so packed.so");
	g_assert_true(g_file_get_contents("library.so", &library, &library_size, NULL));
	space = space_with(mapping_of("library.so"));
	g_assert_true(module_symbol(space_module_at(space, BASE), "function_0000",
				    &function_address, &size));
	/* From here on the address is that of the return, which is outside the inlined call. */
	function_address += size - 1;
	space_free(space);
}

static void test_never_the_nearest(void)
{
	struct space *space = space_with(mapping_of("library.so"));
	const struct frame *beyond = space_frames(space, BASE + function_address + 1)->frames[0];

	g_assert_null(beyond->function);
	g_assert_cmpuint(beyond->offset, ==, function_address + 1);
	assert_name_and_free(space, "function_0000");
}

static void test_replaced(void)
{
	struct space *first, *second;
	struct mapping late;

	write_library("a.so", 1);
	first = space_with(mapping_of("a.so"));
	write_library("a.so", 2);
	second = space_with(mapping_of("a.so"));
	write_library("a.so", 3);
	late = mapping_of("a.so");
	write_library("b.so", 4);
	g_assert_no_errno(rename("b.so", "a.so"));
	assert_name_and_free(first, "function_0001");
	assert_name_and_free(second, "function_0002");
	assert_name_and_free(space_with(late), NULL);
}

static void test_overlap_and_fork(void)
{
	struct space *parent = space_with(mapping_of("library.so"));
	struct space *child = space_fork(parent, NO_PROCESS);

	space_map(parent, &(struct mapping){ .start = BASE + 16, .end = BASE + 32, .path = "" });
	g_assert_nonnull(space_module_at(parent, BASE + 15));
	g_assert_null(space_module_at(parent, BASE + 16));
	g_assert_cmpstr(name_in(parent), ==, "function_0000");
	g_assert_cmpuint(space_modules(parent)->len, ==, 1);
	space_clear(parent);
	g_assert_cmpuint(space_modules(parent)->len, ==, 0);
	space_free(parent);
	g_assert_nonnull(space_module_at(child, BASE + 16));
	assert_name_and_free(child, "function_0000");
}

static guint count_held(const char *name)
{
	g_autofree char *maps = NULL;
	g_auto(GStrv) pieces = NULL;

	g_assert_true(g_file_get_contents("/proc/self/maps", &maps, NULL, NULL));
	pieces = g_strsplit(maps, name, 0);
	return g_strv_length(pieces) - 1;
}

static void test_many_deleted_files(void)
{
	int first_free = dup(0);

	close(first_free);
	for (int i = 0; i < 5000; i++) {
		/* With more names GLib would outgrow, and leak, its table of interned strings. */
		int number = i % 1000;
		g_autofree char *name = g_strdup_printf("function_%04d", number);
		struct space *space;

		write_library("many.so", number);
		space = space_with(mapping_of("many.so"));
		unlink("many.so");
		assert_name_and_free(space, name);
	}
	g_assert_cmpuint(count_held("many.so"), <, 200);
	g_assert_cmpint(fcntl(first_free, F_GETFD), ==, -1);
}

static void test_truncated_while_held(void)
{
	struct space *space;

	write_library("cut.so", 1);
	space = space_with(mapping_of("cut.so"));
	g_assert_nonnull(module_elf(space_module_at(space, BASE)));
	g_assert_no_errno(truncate("cut.so", 0));
	assert_name_and_free(space, NULL);
}

static void test_fifo(void)
{
	g_assert_no_errno(mkfifo("fifo.so", 0644));
	assert_name_and_free(space_with(mapping_of("fifo.so")), NULL);
}

static void test_damaged_files(gconstpointer path)
{
	g_autofree char *sound = NULL;
	size_t size;
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	int rounds = g_test_thorough() ? 50000 : 1000, named = 0;

	g_assert_true(g_file_get_contents(path, &sound, &size, NULL));
	for (int round = 0; round < rounds; round++) {
		g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct native_frame));
		g_autofree char *bytes = g_memdup2(sound, size);
		const u64 words[] = { BASE + function_address, BASE + function_address - 1, 0 };
		struct user_stack stack = { .registers.value[REG_IP] = words[0],
					    .bytes = (const u8 *)words,
					    .size = sizeof(words) };
		struct space *space;

		for (int i = 0; i < 60; i++)
			bytes[g_rand_int_range(random, 0, size)] = g_rand_int(random);
		unlink("damaged.so");
		write_file("damaged.so", bytes,
			   round % 8 ? size : (size_t)g_rand_int_range(random, 0, size), 0644);
		space = space_with(mapping_of("damaged.so"));
		space_unwind(space, &stack, NULL, frames);
		space_frames(space, words[1]);
		space_modules(space);
		named += name_in(space) != NULL;
		space_free(space);
	}
	/* The damage is neither always fatal nor always harmless. */
	g_assert_cmpint(named, >, 0);
	g_assert_cmpint(named, <, rounds);
}

/* A child that lives in ./jail/home as USER until `*leash` is closed. */
static pid_t start_jailed(int *leash)
{
	int ready[2], hold[2];
	pid_t child;
	char byte;

	g_assert_no_errno(pipe(ready));
	g_assert_no_errno(pipe(hold));
	child = fork();
	if (!child) {
		close(hold[1]);
		_exit(chroot("jail") || chdir("/home") || setgroups(1, &(gid_t){ GROUP }) ||
		      setgid(USER) || setuid(USER) || write(ready[1], "", 1) != 1 ||
		      read(hold[0], &byte, 1));
	}
	close(ready[1]);
	close(hold[0]);
	g_assert_cmpint(read(ready[0], &byte, 1), ==, 1);
	close(ready[0]);
	*leash = hold[1];
	return child;
}

static void assert_source(struct space *space, const char *path, const char *expected)
{
	g_auto(GStrv) lines = space_source_lines(space, path, 2, 4);
	g_autofree char *joined = lines ? g_strjoinv("|", lines) : NULL;

	g_assert_cmpstr(joined, ==, expected);
}

static void test_source_lines(void)
{
	g_autofree char *outside = g_canonicalize_filename("library.c", NULL);
	struct space *space;
	pid_t child;
	int leash;

	if (geteuid()) {
		g_test_skip("only root can start a process as another user");
		return;
	}
	g_assert_no_errno(g_mkdir_with_parents("jail/home", 0755));
	g_assert_no_errno(mkdir("jail/closed", 0700));
	write_text("jail/home/public", "1\n2\r\n3", 0644);
	write_text("jail/home/private", "1\n2\n", 0640);
	write_text("jail/home/shared", "1\n2\n", 0640);
	write_text("jail/closed/public", "1\n2\n", 0644);
	g_assert_no_errno(chown("jail/home/shared", 0, GROUP));
	g_assert_no_errno(symlink(outside, "jail/home/link"));
	g_assert_no_errno(mkfifo("jail/home/fifo", 0644));
	child = start_jailed(&leash);
	space = space_open(symbols, child);
	close(leash);
	waitpid(child, NULL, 0);

	assert_source(space, "/home/public", "2|3");
	assert_source(space, "public", "2|3");
	assert_source(space, "shared", "2");
	assert_source(space, "private", NULL);
	assert_source(space, "/closed/public", NULL);
	assert_source(space, "link", NULL);
	assert_source(space, "../../library.c", NULL);
	assert_source(space, outside, NULL);
	assert_source(space, "fifo", NULL);
	g_assert_no_errno(access("jail/closed/public", R_OK));
	write_text("jail/closed/ours-again", "", 0600);
	space_free(space);
}

static void test_perf_map(void)
{
	g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", getpid());
	struct space *space = space_open(symbols, getpid());
	FILE *map = fopen(path, "w");

	space_map(space,
		  &(struct mapping){ .start = BASE, .end = BASE + 4 * PAGE_BYTES, .path = "" });
	setbuf(map, NULL);
	fprintf(map, "nonsense\n%lx 1 JS:*first shop.js:3\n%lx 1 sec", BASE + function_address,
		BASE + function_address);
	g_assert_cmpstr(name_in(space), ==, "JS:*first shop.js:3");
	g_assert_cmpstr(space_frames(space, BASE)->frames[0]->function, ==, "[generated code]");
	fputs("ond\n", map);
	fclose(map);
	unlink(path);
	assert_name_and_free(space, "second");
}

int main(int argc, char **argv)
{
	g_autofree char *directory = g_dir_make_tmp("offcpu-test-XXXXXX", NULL);
	g_autofree char *quoted = g_shell_quote(directory);
	g_autofree char *removal = g_strconcat("rm -r ", quoted, NULL);
	int status;

	g_test_init(&argc, &argv, NULL);
	umask(022);
	g_assert_no_errno(chdir(directory));
	symbols = symbols_new();
	build_library();
	g_test_add_func("/space/never-the-nearest", test_never_the_nearest);
	g_test_add_func("/space/replaced", test_replaced);
	g_test_add_func("/space/overlap-and-fork", test_overlap_and_fork);
	g_test_add_func("/space/many-deleted-files", test_many_deleted_files);
	g_test_add_func("/space/truncated-while-held", test_truncated_while_held);
	g_test_add_func("/space/fifo", test_fifo);
	g_test_add_data_func("/space/damaged-files", "library.so", test_damaged_files);
	g_test_add_data_func("/space/damaged-compressed-files", "packed.so", test_damaged_files);
	g_test_add_func("/space/source-lines", test_source_lines);
	g_test_add_func("/space/perf-map", test_perf_map);
	status = g_test_run();
	symbols_free(symbols);
	run(removal);
	return status;
}
