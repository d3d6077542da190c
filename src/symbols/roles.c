#include "symbols/roles.h"

#include "common/text.h"

#include <string.h>

static const char *const runtime_modules[] = {
	"libc.so*",
	"libc-[0-9]*.so",
	"libc.musl-*",
	"ld-linux*",
	"ld-musl-*",
	"ld-[0-9]*.so",
	"libpthread[.-]*",
	"libm.so*",
	"libm-[0-9]*.so",
	"librt[.-]*",
	"libdl[.-]*",
	"libstdc++.so*",
	"libc++.so*",
	"libc++abi.so*",
	"libgcc_s[.-]*",
	"\\[vdso\\]",
	NULL,
};

static const char *const library_modules[] = {
	"/lib/*",
	"/lib64/*",
	"/usr/lib/*",
	"/usr/lib64/*",
	"/usr/libexec/*",
	"/usr/local/lib/*",
	"/usr/local/lib64/*",
	"/nix/store/*",
	"*/site-packages/*",
	"*/dist-packages/*",
	"*/lib-dynload/*",
	"*/node_modules/*",
	"*/lib/perl5/*",
	"*/gems/*",
	NULL,
};

static const char *const library_sources[] = {
	"/usr/include/*",     "/usr/local/include/*", "/usr/lib/gcc/*",
	"/usr/lib/llvm*",     "*/include/c++/*",      "/rustc/*",
	"/rust/deps/*",	      "*/rustlib/src/*",      "/usr/src/rustc-*",
	"*/registry/src/*",   "*/cargo/registry/*",   "*/.cargo/git/*",
	"library/*/src/*.rs", "*/deps/uv/src/*",      NULL,
};

/*
 * For a program without debug information: the standard libraries of C++ and Rust, and the
 * functions through which PostgreSQL does all of its waiting.
 */
static const char *const library_functions[] = {
	"std::*",	  "__gnu_cxx::*", "core::*",	      "alloc::*",   "<std::*",
	"<core::*",	  "<alloc::*",	  "WaitEventSetWait", "WaitLatch*", "PGSemaphoreLock",
	"LWLockAcquire*", "ProcSleep",	  "LockAcquire*",     NULL,
};

/* The entry point, and the ways in and out of V8's generated code. */
static const char *const runtime_functions[] = {
	"_start",
	"Builtins_*Entry*",
	"Builtins_CallApi*",
	"v8::internal::*HandleApiCall*",
	"v8::internal::FunctionCallbackArguments::Call",
	"v8::internal::Execution::Call",
	"v8::internal::(anonymous namespace)::Invoke",
	NULL,
};

/* The waiting calls of C libraries that have no reserved alias to give them away. */
static const char *const libc_functions[] = {
	"accept",
	"accept4",
	"clock_nanosleep",
	"close",
	"connect",
	"epoll_pwait",
	"epoll_wait",
	"fcntl",
	"fdatasync",
	"fflush",
	"fgets",
	"flock",
	"fread",
	"fsync",
	"fwrite",
	"getaddrinfo",
	"ioctl",
	"nanosleep",
	"open",
	"pause",
	"pclose",
	"poll",
	"popen",
	"posix_spawn",
	"ppoll",
	"pread",
	"pselect",
	"pthread_*",
	"pwrite",
	"read",
	"readv",
	"recv",
	"recvfrom",
	"recvmsg",
	"select",
	"sem_*wait",
	"send",
	"sendmsg",
	"sendto",
	"sleep",
	"start_thread",
	"syscall",
	"system",
	"usleep",
	"wait",
	"waitpid",
	"write",
	"writev",
	"libc_start_main_stage2",
	NULL,
};

/* A conda prefix can be anywhere, and is known by the folder beside its lib. */
static bool is_in_conda_prefix(const char *path)
{
	const char *lib = strstr(path, "/lib/");
	g_autofree char *metadata = NULL;

	if (!lib)
		return false;
	metadata = g_strdup_printf("%.*s/conda-meta", (int)(lib - path), path);
	return g_file_test(metadata, G_FILE_TEST_IS_DIR);
}

enum frame_role role_of_module(const char *path, bool is_program)
{
	g_autofree char *name = g_path_get_basename(path);

	if (text_matches_any(runtime_modules, name))
		return ROLE_RUNTIME;
	if (!is_program && (text_matches_any(library_modules, path) || is_in_conda_prefix(path)))
		return ROLE_LIBRARY;
	return ROLE_APPLICATION;
}

enum frame_role role_of_static_function(const struct elf_function *function)
{
	return function->has_reserved_alias || text_matches_any(libc_functions, function->name)
		       ? ROLE_RUNTIME
		       : ROLE_APPLICATION;
}

enum frame_role role_of_frame(const struct frame *frame)
{
	if (frame->role != ROLE_APPLICATION)
		return frame->role;
	if (text_matches_any(runtime_functions, frame->function))
		return ROLE_RUNTIME;
	if (frame->file ? text_matches_any(library_sources, frame->file)
			: text_matches_any(library_functions, frame->function))
		return ROLE_LIBRARY;
	return ROLE_APPLICATION;
}
