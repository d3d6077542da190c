/* Checks what can be unwound and named in a process: from its files, then by trying. */
#include <errno.h>
#include <string.h>

#include "analysis/analysis.h"
#include "capture/machine.h"
#include "cli/checks.h"
#include "cli/session.h"
#include "common/memory.h"
#include "common/proc.h"
#include "common/text.h"
#include "symbols/symbols.h"

#define TRIAL_NS (300 * NS_PER_MS)
#define MOST_LISTED 6

/* From the least that a file can give to the most. Lines matter only in the application's. */
static const struct {
	const char *subject, *text;
	enum outcome in_application, elsewhere;
} levels[] = {
	[DETAIL_UNREADABLE] = { "unreadable",
				"stacks end in %s; run it with sudo, or restart the process if the "
				"file was replaced",
				OUTCOME_LIMITED, OUTCOME_LIMITED },
	[DETAIL_NO_UNWINDING] = { "no unwind table",
				  "stacks may be cut in %s; build with "
				  "-fasynchronous-unwind-tables",
				  OUTCOME_LIMITED, OUTCOME_LIMITED },
	[DETAIL_EXPORTS] = { "stripped",
			     "only exported functions have names in %s; install the debug "
			     "package, or use --debuginfod",
			     OUTCOME_LIMITED, OUTCOME_OK },
	[DETAIL_NAMES] = { "no lines",
			   "functions have names but no lines in %s; build with -g, install the "
			   "debug package, or use --debuginfod",
			   OUTCOME_LIMITED, OUTCOME_OK },
	[DETAIL_LINES] = { "names and lines", "%s", OUTCOME_OK, OUTCOME_OK },
};

static void list_files(struct checks *checks, const GArray *modules, enum module_detail detail,
		       enum outcome outcome)
{
	g_autoptr(GString) names = g_string_new(NULL), text = g_string_new(levels[detail].text);
	guint count = 0;

	for_each_item(struct placed_module, placed, modules) {
		struct module *module = placed->module;

		if (module_detail(module) != detail || *module_path(module) == '[' ||
		    outcome != (module_role(module) == ROLE_APPLICATION
					? levels[detail].in_application
					: levels[detail].elsewhere))
			continue;
		if (count++ < MOST_LISTED)
			g_string_append_printf(names, "%s%s", names->len ? ", " : "",
					       text_basename(module_path(module)));
	}
	if (count > MOST_LISTED)
		g_string_append_printf(names, " and %u more", count - MOST_LISTED);
	if (outcome == OUTCOME_OK)
		g_string_truncate(text, strcspn(text->str, ";"));
	g_string_replace(text, "%s", g_strdelimit(names->str, ";", '?'), 1);
	if (count)
		checks_add(checks, outcome, levels[detail].subject, text->str);
}

/* Nothing is mapped at 0, so being allowed to read shows as another error. */
static bool may_read_memory(pid_t pid)
{
	char byte;

	return memory_read(pid, 0, &byte, 1) || errno != EPERM;
}

void check_files(struct checks *checks, pid_t pid)
{
	struct symbols *symbols = symbols_new();
	struct space *space = space_open(symbols, pid);

	page_end_line(&checks->page);
	page_add_elided(&checks->page, INK_BOLD,
			text_interned("%s (%d)", proc_command(pid) ?: proc_name(pid) ?: "", pid));
	page_end_line(&checks->page);
	page_end_line(&checks->page);
	if (may_read_memory(pid))
		checks_add(checks, OUTCOME_OK, "memory", "readable");
	else
		checks_add(checks, OUTCOME_LIMITED, "memory",
			   "it is unreadable, so open waits and interpreters lack frames; add "
			   "CAP_SYS_PTRACE, or run it with sudo");
	for (size_t detail = G_N_ELEMENTS(levels); detail--;) {
		list_files(checks, space_modules(space), detail, OUTCOME_OK);
		list_files(checks, space_modules(space), detail, OUTCOME_LIMITED);
	}
	space_free(space);
	symbols_free(symbols);
}

/* Time that was not sampled has a marker alone, and says nothing of unwinding. */
static void count_stacks(struct checks *checks, const struct analysis *analysis)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	const struct frame *example = NULL;
	guint flawed = 0;

	for_each_pointer(struct portion, portion, analysis->portions) {
		const struct stack *stack = portion->cause->stack;

		if (stack->depth > 1 && g_hash_table_add(seen, (void *)stack) && marker_in(stack)) {
			example = marker_in(stack);
			flawed++;
		}
	}
	if (example)
		checks_add(
			checks, OUTCOME_LIMITED, "stacks",
			text_interned("%u of %u have a gap, such as %s; see the checks above, and "
				      "STACKS in `man offcpu`",
				      flawed, g_hash_table_size(seen), example->function));
	else if (g_hash_table_size(seen))
		checks_add(checks, OUTCOME_OK, "stacks",
			   text_interned("%u taken in %s, all whole", g_hash_table_size(seen),
					 text_duration(analysis->window_ns).text));
	else
		checks_add(checks, OUTCOME_LIMITED, "stacks",
			   "none was taken; check that the process still runs");
}

static void list_runtimes(struct checks *checks, const struct profile *profile)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	for_each_pointer(struct process_info, process, profile->processes)
		if (process->runtime && g_hash_table_add(seen, (void *)process->runtime))
			checks_add(checks, OUTCOME_OK, "runtime", process->runtime);
	for_each_pointer(const char, notice, profile->notices)
		if (notice != machine_extras_notice())
			checks_add(checks, OUTCOME_LIMITED, "notice", notice);
}

void check_stacks(struct checks *checks, struct capture_options *options)
{
	struct analysis *analysis;
	struct selection whole;
	struct session *session;

	options->duration_ns = TRIAL_NS;
	fflush(checks->page.out);
	session = session_open(options);
	if (!session) {
		checks->worst = OUTCOME_FAILED;
		return;
	}
	session_run(session, NULL, NULL);
	whole = selection_whole(session_profile(session));
	analysis = analysis_new(session_profile(session), &whole);
	list_runtimes(checks, session_profile(session));
	count_stacks(checks, analysis);
	analysis_free(analysis);
}
