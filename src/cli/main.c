#include <locale.h>
#include <nss.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "cli/options.h"

static const struct command *const commands[] = {
	&top_command, &report_command, &record_command, &diff_command, &doctor_command,
};

static void show_help(FILE *out)
{
	fputs("offcpu finds out why a program is slow while its CPU is idle.\n\n"
	      "usage: offcpu COMMAND [OPTION...]\n\n",
	      out);
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		fprintf(out, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
	fprintf(out, "\nExamples:\n%s\nSee offcpu COMMAND --help, and offcpu --version.\n",
		report_command.examples);
}

static const struct command *command_named(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		if (!strcmp(commands[i]->name, name))
			return commands[i];
	if (*name == '-')
		usage_error("a command must come before %s, as in `offcpu report %s`; see offcpu "
			    "--help",
			    name, name);
	usage_error("unknown command '%s'; try offcpu report, or see offcpu --help", name);
}

/* A static program would load the machine's name service modules, which are for another libc. */
static void keep_to_user_files_if_static(void)
{
	if (getauxval(AT_BASE))
		return;
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
}

int main(int argc, char **argv)
{
	static struct options options;
	const struct command *command;

	keep_to_user_files_if_static();
	setlocale(LC_CTYPE, "");
	if (argc < 2) {
		show_help(stderr);
		return EXIT_USAGE;
	}
	if (g_strv_contains((const char *[]){ "--version", "-V", "version", NULL }, argv[1])) {
		puts("offcpu " OFFCPU_VERSION);
		return EXIT_SUCCESS;
	}
	if (g_strv_contains((const char *[]){ "--help", "-h", "help", NULL }, argv[1])) {
		if (argc > 2)
			options_parse(command_named(argv[2]),
				      &(char *[]){ argv[2], "--help", NULL }[1], &options);
		show_help(stdout);
		return EXIT_SUCCESS;
	}
	command = command_named(argv[1]);
	options_parse(command, argv + 2, &options);
	return command->run(&options);
}
