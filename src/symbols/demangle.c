#include "symbols/demangle.h"

#include "common/base.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#define MAX_NAME_BYTES 2048
#define GLIBC_INTERNAL_PREFIX "__GI_"

/* Rust goes first, since its legacy names are valid C++ too. */
static int (*const demanglers[])(const char *, int, demangle_callbackref, void *) = {
	rust_demangle_callback,
	cplus_demangle_v3_callback,
};

/* What compilers and linkers append to a function's copies, pieces and versions. */
#define SUFFIX \
	"(?<=.)(@|\\.(cold|localalias)\\b|\\.(isra|part|constprop|lto_priv|llvm|__uniq)\\.\\d)"

struct output {
	GString *text;
	jmp_buf full;
};

/* A short name can expand exponentially, and a jump is the only way to stop a demangler. */
static void append(const char *piece, size_t size, void *context)
{
	struct output *output = context;

	g_string_append_len(output->text, piece, (gssize)size);
	if (output->text->len > MAX_NAME_BYTES)
		longjmp(output->full, 1);
}

static bool expand(const char *name, GString *text)
{
	struct output output = { .text = text };

	if (setjmp(output.full)) {
		g_string_append(g_string_truncate(text, MAX_NAME_BYTES), "...");
		return true;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(demanglers); i++) {
		g_string_truncate(text, 0);
		if (demanglers[i](name, DMGL_NO_OPTS, append, &output))
			return true;
	}
	return false;
}

static void cut_suffix(char *name)
{
	static GRegex *suffix;
	g_autoptr(GMatchInfo) match = NULL;
	int start;

	if (!suffix)
		suffix = g_regex_new(SUFFIX, G_REGEX_RAW, 0, NULL);
	if (g_regex_match(suffix, name, 0, &match) &&
	    g_match_info_fetch_pos(match, 0, &start, NULL))
		name[start] = '\0';
}

char *demangle(const char *symbol)
{
	g_autoptr(GString) text = g_string_new(NULL);
	g_autofree char *name = NULL;

	if (g_str_has_prefix(symbol, GLIBC_INTERNAL_PREFIX))
		symbol += strlen(GLIBC_INTERNAL_PREFIX);
	name = g_strndup(symbol, strnlen(symbol, MAX_NAME_BYTES));
	cut_suffix(name);
	return g_strdup(expand(name, text) ? text->str : name);
}
