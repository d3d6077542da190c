/* Demangling and roles. */
#include "symbols/demangle.h"
#include "symbols/roles.h"

#include <string.h>

static void test_demangle(void)
{
	static const char *const cases[][2] = {
		{ "_ZN4shop5Queue4waitEi", "shop::Queue::wait" },
		{ "_ZN4shop5Queue4waitEi.cold", "shop::Queue::wait" },
		{ "_ZN4shop4wait17h0123456789abcdefE.llvm.123", "shop::wait" },
		{ "_RNvCs1234_4shop4wait", "shop::wait" },
		{ "_ZN4shop99oops", "_ZN4shop99oops" },
		{ "flush.isra.0.cold", "flush" },
		{ "flush.part.0", "flush" },
		{ "pthread_cond_wait@@GLIBC_2.3.2", "pthread_cond_wait" },
		{ "__GI__IO_file_read", "_IO_file_read" },
		{ "main.coldStart", "main.coldStart" },
		{ "main.part.Run", "main.part.Run" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = demangle(cases[i][0]);

		g_assert_cmpstr(name, ==, cases[i][1]);
	}
}

/* Each template argument holds the one before it twice. */
static void test_exponential_name(void)
{
	g_autoptr(GString) symbol = g_string_new("_Z1fI1AIiiE");
	g_autofree char *name = NULL;

	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		g_string_append_printf(symbol, "S0_IS%c_S%c_E", *digit, *digit);
	name = demangle(g_string_append(symbol, "Evv")->str);
	g_assert_true(g_str_has_prefix(name, "f<A<int, int>, A<A<"));
	g_assert_cmpuint(strlen(name), <, 4096);
}

static enum frame_role role_at(const char *function, const char *file)
{
	return role_of_frame(&(struct frame){ .function = function, .file = file });
}

static void test_roles(void)
{
	g_assert_cmpint(role_of_module("/lib/x86_64-linux-gnu/libc.so.6", false), ==, ROLE_RUNTIME);
	g_assert_cmpint(role_of_module("/lib/ld-musl-x86_64.so.1", false), ==, ROLE_RUNTIME);
	g_assert_cmpint(role_of_module("[vdso]", false), ==, ROLE_RUNTIME);
	g_assert_cmpint(role_of_module("/usr/lib/libcurl.so.4", false), ==, ROLE_LIBRARY);
	g_assert_cmpint(role_of_module("/app/site-packages/x.so", false), ==, ROLE_LIBRARY);
	g_assert_cmpint(role_of_module("/app/lib/libshop.so", false), ==, ROLE_APPLICATION);
	g_assert_cmpint(role_of_module("/usr/lib/postgresql/postgres", true), ==, ROLE_APPLICATION);
	g_assert_cmpint(role_at("lock", "/usr/include/c++/12/mutex"), ==, ROLE_LIBRARY);
	g_assert_cmpint(role_at("park", "/usr/share/cargo/registry/x/lib.rs"), ==, ROLE_LIBRARY);
	g_assert_cmpint(role_at("park", "/home/a/.cargo/registry/src/x/lib.rs"), ==, ROLE_LIBRARY);
	g_assert_cmpint(role_at("std::thread::sleep", NULL), ==, ROLE_LIBRARY);
	g_assert_cmpint(role_at("core::save", "/app/core.cc"), ==, ROLE_APPLICATION);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/names/demangle", test_demangle);
	g_test_add_func("/names/exponential", test_exponential_name);
	g_test_add_func("/names/roles", test_roles);
	return g_test_run();
}
