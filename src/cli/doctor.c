/* offcpu doctor: what works on this machine and in a process, and how to mend what does not. */
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "capture/target.h"
#include "cli/checks.h"
#include "cli/options.h"
#include "cli/output_file.h"

#define SUBJECT_COLUMNS 15

static const struct {
	const char *word;
	enum ink ink;
	const char *conclusion;
} outcomes[] = {
	[OUTCOME_OK] = { "ok", INK_GREEN, "offcpu works here." },
	[OUTCOME_LIMITED] = { "limited", INK_YELLOW, "offcpu works here, with the limits above." },
	[OUTCOME_FAILED] = { "FAILED", INK_RED, "offcpu cannot work until that is mended." },
};

void checks_add(struct checks *checks, enum outcome outcome, const char *subject, const char *text)
{
	const char *remedy = outcome ? strstr(text, "; ") : NULL;
	struct page *page = &checks->page;
	size_t indent;

	checks->worst = MAX(checks->worst, outcome);
	page_add(page, outcomes[outcome].ink, "%-8s ", outcomes[outcome].word);
	page_add(page, INK_BOLD, "%-*s ", SUBJECT_COLUMNS, subject);
	indent = page->indent = page->column;
	page_add(page, INK_PLAIN, "%.*s", remedy ? (int)(remedy - text) : INT_MAX, text);
	page_end_line(page);
	if (!remedy)
		return;
	page_add(page, INK_FAINT, "%*s", (int)indent, "fix  ");
	page->indent = indent;
	page_add(page, INK_PLAIN, "%s", remedy + strlen("; "));
	page_end_line(page);
}

static int run(struct options *options)
{
	struct target *target = &options->capture.target;
	struct output_file file;
	struct utsname system;
	struct checks checks;

	if ((target->kind && target_resolve(target)) || output_file_open(&file, NULL))
		return EXIT_FAILURE;
	checks = (struct checks){ .page = { file.stream, output_wants_colour(&file) } };
	uname(&system);
	page_add(&checks.page, INK_BOLD, "offcpu " OFFCPU_VERSION " on Linux %s", system.release);
	fputs("\n", file.stream);
	page_end_line(&checks.page);
	check_machine(&checks, &options->capture);
	for_each_item(pid_t, pid, target->ids)
		check_files(&checks, *pid);
	if (target->kind && checks.worst != OUTCOME_FAILED)
		check_stacks(&checks, &options->capture);
	fprintf(file.stream, "\n%s\n", outcomes[checks.worst].conclusion);
	return output_file_commit(&file) || checks.worst == OUTCOME_FAILED ? EXIT_FAILURE
									   : EXIT_SUCCESS;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Check what works on this machine, and say how to mend the rest",
	.usage = "[-p PID]",
	.examples = "  sudo offcpu doctor\n"
		    "  sudo offcpu doctor -p 4312\n",
	.groups = OPTIONS_DOCTOR,
	.run = run,
};
