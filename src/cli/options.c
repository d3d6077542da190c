#include "cli/options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "cli/values.h"
#include "common/message.h"
#include "profile/recording.h"

#define DEFAULT_STALL_NS (10 * NS_PER_MS)
#define DEFAULT_DOWNLOAD_NS (30 * NS_PER_S)
#define DEFAULT_STACK_RATE 500
#define DEFAULT_HZ 99
#define MOST_STACK_RATE 1000000
#define MOST_HZ 10000
#define FIRST_LONG_KEY 256
#define FOREIGN_EXTENSIONS "\\.(png|jpe?g|gif|pdf|csv|xml|ya?ml|gz|zip)$"

static struct target *choose_target(struct options *options, enum target_kind kind)
{
	struct target *target = &options->capture.target;
	bool repeatable = kind == TARGET_PROCESSES || kind == TARGET_THREADS;

	if (target->kind && (target->kind != kind || !repeatable))
		usage_error("more than one target was given; choose one of -p, -t, -n, --cgroup, "
			    "--all or a command");
	target->kind = kind;
	return target;
}

static void set_pids(struct options *options, const char *option, const char *value)
{
	value_ids(option, value, choose_target(options, TARGET_PROCESSES)->ids);
}

static void set_tids(struct options *options, const char *option, const char *value)
{
	value_ids(option, value, choose_target(options, TARGET_THREADS)->ids);
}

static const char *not_empty(const char *option, const char *value)
{
	if (!*value)
		usage_error("%s was given an empty name", option);
	return value;
}

static void set_name(struct options *options, const char *option, const char *value)
{
	choose_target(options, TARGET_NAME)->name = not_empty(option, value);
}

static void set_cgroup(struct options *options, const char *option, const char *value)
{
	choose_target(options, TARGET_CGROUP)->name = not_empty(option, value);
}

static void set_all(struct options *options, G_GNUC_UNUSED const char *option,
		    G_GNUC_UNUSED const char *value)
{
	choose_target(options, TARGET_MACHINE);
}

static void set_duration(struct options *options, const char *option, const char *value)
{
	options->capture.duration_ns = value_duration(option, value, NS_PER_S, false);
}

static void set_stall(struct options *options, const char *option, const char *value)
{
	options->capture.stall_ns = value_duration(option, value, NS_PER_MS, true);
}

static void set_stack_rate(struct options *options, const char *option, const char *value)
{
	options->capture.stack_rate = value_number(option, value, 1, MOST_STACK_RATE);
}

static void set_hz(struct options *options, const char *option, const char *value)
{
	options->capture.sample_hz = value_number(option, value, 0, MOST_HZ);
}

static void set_debuginfod(struct options *options, const char *option, const char *value)
{
	if (value)
		options->capture.download_ns = value_duration(option, value, NS_PER_S, false);
	else if (!options->capture.download_ns)
		options->capture.download_ns = DEFAULT_DOWNLOAD_NS;
}

static void set_output(struct options *options, const char *option, const char *value)
{
	options->output = not_empty(option, value);
}

static void set_format(struct options *options, const char *option, const char *value)
{
	g_autoptr(GString) names = g_string_new(NULL);

	for (options->format = formats; options->format->name; options->format++) {
		if (!g_ascii_strcasecmp(options->format->name, value))
			return;
		g_string_append_printf(names, "%s%s", names->len ? ", " : "",
				       options->format->name);
	}
	usage_error("%s '%s' is unknown; choose one of %s", option, value, names->str);
}

static void set_weight(struct options *options, const char *option, const char *value)
{
	/* "on_cpu" is how JSON spells it. */
	g_autofree char *name = g_strdelimit(g_ascii_strdown(value, -1), "_", '-');

	for (options->style.weight = 0; options->style.weight < WEIGHT_COUNT;
	     options->style.weight++)
		if (!strcmp(flame_weight_name(options->style.weight), name))
			return;
	usage_error("%s '%s' is unknown; choose one of off-cpu, on-cpu, wall", option, value);
}

static void set_show_idle(struct options *options, G_GNUC_UNUSED const char *option,
			  G_GNUC_UNUSED const char *value)
{
	options->style.show_idle = true;
}

static void set_input(struct options *options, const char *option, const char *value)
{
	options->input = not_empty(option, value);
}

static void set_from(struct options *options, const char *option, const char *value)
{
	options->from_ns = value_duration(option, value, NS_PER_S, true);
}

static void set_to(struct options *options, const char *option, const char *value)
{
	options->to_ns = value_duration(option, value, NS_PER_S, false);
}

static void set_fail_over(struct options *options, const char *option, const char *value)
{
	options->fail_over = value_percent(option, value);
	options->gated = true;
}

// clang-format off
static const struct row {
	unsigned int groups;
	char letter;
	const char *name, *value;
	void (*set)(struct options *options, const char *option, const char *value);
	const char *help;
} rows[] = {
	{ OPTIONS_TARGET, 'p', "pid", "PID[,PID...]", set_pids, "these processes and their descendants" },
	{ OPTIONS_TARGET, 't', "tid", "TID[,TID...]", set_tids, "only these threads" },
	{ OPTIONS_TARGET, 'n', "name", "NAME", set_name, "every process of this name" },
	{ OPTIONS_TARGET, 0, "cgroup", "PATH", set_cgroup, "a cgroup or systemd unit, and all that joins it" },
	{ OPTIONS_TARGET, 0, "all", NULL, set_all, "the whole machine, ranked by service" },
	{ OPTIONS_TARGET, 'd', "duration", "TIME", set_duration, "how long to watch: 10, 500ms, 1.5s, 2m" },
	{ OPTIONS_DOCTOR, 'p', "pid", "PID[,PID...]", set_pids, "also check what can be unwound in these" },
	{ OPTIONS_INPUT, 'i', "input", "FILE", set_input, "read a recording in place of a target" },
	{ OPTIONS_INPUT, 0, "from", "TIME", set_from, "start this far into the recording" },
	{ OPTIONS_INPUT, 0, "to", "TIME", set_to, "end this far into the recording" },
	{ OPTIONS_OUTPUT, 'o', "output", "FILE", set_output, "write to this file" },
	{ OPTIONS_REPORT, 0, "format", "FORMAT", set_format, "text (the default), json, html, svg, folded, pprof" },
	{ OPTIONS_REPORT, 0, "weight", "WEIGHT", set_weight, "what graphs draw: off-cpu (default), on-cpu, wall" },
	{ OPTIONS_REPORT, 0, "show-idle", NULL, set_show_idle, "list the waits set apart as idle" },
	{ OPTIONS_RECORD, 0, "format", "FORMAT", set_format, "also print the report, as text, json and so on" },
	{ OPTIONS_DIFF, 0, "format", "FORMAT", set_format, "text (the default) or json" },
	{ OPTIONS_DIFF, 0, "fail-over", "PERCENT", set_fail_over, "exit with 1 if waiting got this much worse" },
	{ OPTIONS_TUNING, 0, "stall", "TIME", set_stall, "a longer turn of a loop is a stall (10ms; 0: off)" },
	{ OPTIONS_TUNING, 0, "hz", "N", set_hz, "on-CPU samples a second (99; 0: off)" },
	{ OPTIONS_TUNING, 0, "stack-rate", "N", set_stack_rate, "stacks a second before waits are sampled (500)" },
	{ OPTIONS_TUNING, 0, "debuginfod", NULL, set_debuginfod, "download debug files from $DEBUGINFOD_URLS" },
	{ OPTIONS_TUNING, 0, "debuginfod-time", "TIME", set_debuginfod, "the same, for at most this long (30s)" },
	{ ~0U, 'h', "help", NULL, NULL, "show this help" },
};
// clang-format on

static bool takes(const struct command *command, const struct row *row)
{
	return row->groups & command->groups || !row->set;
}

G_GNUC_NORETURN static void show_help(const struct command *command)
{
	printf("usage: offcpu %s %s\n\n%s.\n\n", command->name, command->usage, command->summary);
	for (const struct row *row = rows; row < rows + G_N_ELEMENTS(rows); row++) {
		g_autofree char *form = g_strdup_printf("--%s %s", row->name, row->value ?: "");

		if (takes(command, row))
			printf("  %c%c%c %-22s %s\n", row->letter ? '-' : ' ', row->letter ?: ' ',
			       row->letter ? ',' : ' ', form, row->help);
	}
	printf("\nExamples:\n%s", command->examples);
	exit(EXIT_SUCCESS);
}

static int key_of(const struct row *row)
{
	return row->letter ?: FIRST_LONG_KEY + (int)(row - rows);
}

static void apply(const struct command *command, struct options *options, int key, bool is_long)
{
	const struct row *row = rows;
	g_autofree char *option = NULL;

	while (key_of(row) != key)
		row++;
	if (!row->set)
		show_help(command);
	option = is_long ? g_strconcat("--", row->name, NULL) : g_strdup_printf("-%c", row->letter);
	if (row->groups & OPTIONS_TUNING)
		options->tuning = row->name;
	/* As in -d=10. */
	row->set(options, option, optarg && !is_long && *optarg == '=' ? optarg + 1 : optarg);
}

/* An unquoted -p $(pgrep nginx) leaves all its pids but the first as words of their own. */
static void take_operand(const struct command *command, struct options *options,
			 GPtrArray *operands, char *word)
{
	struct target *target = &options->capture.target;

	if (target->ids->len && word[strspn(word, "0123456789,")] == '\0')
		value_ids(target->kind == TARGET_THREADS ? "-t" : "-p", word, target->ids);
	else if ((int)operands->len < command->operand_count)
		g_ptr_array_add(operands, word);
	else if (g_str_has_suffix(word, RECORDING_EXTENSION) && command->groups & OPTIONS_TARGET)
		usage_error("unexpected '%s'; put %s before a recording", word,
			    command->groups & OPTIONS_INPUT ? "-i" : "-o");
	else if (command->groups & OPTIONS_DOCTOR)
		usage_error("unexpected '%s'; put -p before a pid", word);
	else if (command->groups & OPTIONS_TARGET)
		usage_error(
			"unexpected '%s'; put -p before a pid, -n before a name, or -- before a "
			"command",
			word);
	else
		usage_error("unexpected '%s'; see offcpu %s --help", word, command->name);
}

static void check_input(const struct options *options)
{
	if (options->input && options->capture.target.kind)
		usage_error("-i reads a recording, so it takes no target; give one or the other");
	if (options->input && options->capture.duration_ns)
		usage_error("-d is for a live target; choose a stretch with --from and --to");
	if (options->input && options->tuning)
		usage_error("--%s cannot change a recording; give it to `offcpu record`",
			    options->tuning);
	if (!options->input && (options->from_ns || options->to_ns))
		usage_error("--from and --to choose a stretch of a recording; name one with -i");
	if (options->to_ns && options->to_ns <= options->from_ns)
		usage_error("--to must be later than --from: both count from the start");
}

/* A file that is not what its name says would be found out only after the incident. */
static void choose_format(const struct command *command, struct options *options)
{
	const char *path = options->output ?: "";
	const struct format *implied = format_of_file(path);

	if (command->groups & OPTIONS_RECORD) {
		if (implied)
			usage_error("a recording is not %s; use `offcpu report -o %s`, or a name "
				    "that ends in " RECORDING_EXTENSION,
				    implied->name, path);
		return;
	}
	if (g_str_has_suffix(path, RECORDING_EXTENSION))
		usage_error("-o %s names a recording, which only `offcpu record` writes; choose "
			    "another name",
			    path);
	if (!options->format && !implied &&
	    g_regex_match_simple(FOREIGN_EXTENSIONS, path, G_REGEX_CASELESS | G_REGEX_RAW, 0))
		usage_error("cannot write the kind of file that %s is; see --format in offcpu %s "
			    "--help",
			    path, command->name);
	options->format = options->format ?: implied ?: formats;
}

void options_parse(const struct command *command, char **words, struct options *options)
{
	g_autoptr(GArray) known = g_array_new(TRUE, TRUE, sizeof(struct option));
	g_autoptr(GString) letters = g_string_new("-:");
	GPtrArray *operands = g_ptr_array_new();
	char **argv = words - 1;
	int argc = (int)g_strv_length(argv), key, index;

	*options = (struct options){ .capture = {
					     .target.ids = g_array_new(FALSE, FALSE, sizeof(pid_t)),
					     .stall_ns = DEFAULT_STALL_NS,
					     .stack_rate = DEFAULT_STACK_RATE,
					     .sample_hz = DEFAULT_HZ,
				     } };
	for (const struct row *row = rows; row < rows + G_N_ELEMENTS(rows); row++) {
		if (!takes(command, row))
			continue;
		g_array_append_vals(
			known, &(struct option){ row->name, !!row->value, NULL, key_of(row) }, 1);
		if (row->letter)
			g_string_append_printf(letters, "%c%s", row->letter, row->value ? ":" : "");
	}
	while (index = -1,
	       (key = getopt_long(argc, argv, letters->str, (void *)known->data, &index)) >= 0) {
		if (key == ':')
			usage_error("%s needs a value; see offcpu %s --help", argv[optind - 1],
				    command->name);
		if (key == '?' && optopt && optopt < FIRST_LONG_KEY)
			usage_error("unknown option -%c; see offcpu %s --help", optopt,
				    command->name);
		if (key == '?')
			usage_error("unknown option %s; see offcpu %s --help", argv[optind - 1],
				    command->name);
		if (key == 1)
			take_operand(command, options, operands, optarg);
		else
			apply(command, options, key, index >= 0);
	}
	if (optind < argc && command->groups & OPTIONS_TARGET)
		choose_target(options, TARGET_COMMAND)->command = argv + optind;
	else
		for (; optind < argc; optind++)
			take_operand(command, options, operands, argv[optind]);
	if ((int)operands->len < command->operand_count)
		usage_error("too few arguments; usage: offcpu %s %s", command->name,
			    command->usage);
	g_ptr_array_add(operands, NULL);
	options->operands = (char **)g_ptr_array_free(operands, FALSE);
	choose_format(command, options);
	check_input(options);
}

void options_need_target(const struct options *options)
{
	if (!options->capture.target.kind)
		usage_error("no target was given; use -p PID, -n NAME, --cgroup PATH, --all, or -- "
			    "COMMAND");
}
