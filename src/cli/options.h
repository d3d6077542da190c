/* The command line: one table of options, of which each subcommand takes some groups. */
#pragma once

#include "capture/options.h"
#include "common/message.h"
#include "output/formats.h"

enum option_group {
	OPTIONS_TARGET = 1 << 0,
	OPTIONS_OUTPUT = 1 << 1,
	OPTIONS_REPORT = 1 << 2,
	OPTIONS_INPUT = 1 << 3, /* -i, --from and --to, in place of a target: see input.h */
	OPTIONS_DIFF = 1 << 4,
	OPTIONS_RECORD = 1 << 5,
	OPTIONS_DOCTOR = 1 << 6,
	OPTIONS_TUNING = 1 << 7, /* how closely a target is traced */
};

struct options {
	struct capture_options capture;
	const char *input;	     /* a recording, or NULL */
	u64 from_ns, to_ns;	     /* its stretch; `to_ns` is 0 for its end */
	const char *output;	     /* NULL for stdout */
	const struct format *format; /* NULL if `record` is to print no report */
	const char *tuning;	     /* the name of an option of that group, if one was given */
	struct output_options style;
	bool gated; /* a diff fails if something is worse by more than `fail_over`, a fraction */
	double fail_over;
	char **operands; /* the words before "--" that are no options; never NULL */
};

struct command {
	const char *name;
	const char *summary;
	const char *usage; /* what follows the name */
	const char *examples;
	unsigned int groups;
	int operand_count;
	int (*run)(struct options *options); /* returns the exit status */
};

/* Reads the words after the subcommand's name. Exits on --help, or with a message if it must. */
void options_parse(const struct command *command, char **words, struct options *options);

/* Exits with a message unless there is a target. */
void options_need_target(const struct options *options);

extern const struct command top_command, report_command, record_command, diff_command,
	doctor_command;
