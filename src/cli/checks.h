/* The list that offcpu doctor prints: a line for each check, and a remedy for each shortfall. */
#pragma once

#include "capture/options.h"
#include "output/page.h"

enum outcome {
	OUTCOME_OK,
	OUTCOME_LIMITED, /* offcpu works, but tells less */
	OUTCOME_FAILED,
};

struct checks {
	struct page page;
	enum outcome worst;
};

/* Prints one check. What follows the first "; " of a shortfall's `text` is its remedy. */
void checks_add(struct checks *checks, enum outcome outcome, const char *subject, const char *text);

/* Each of these prints its checks. */
void check_machine(struct checks *checks, const struct capture_options *options);
void check_files(struct checks *checks, pid_t pid);
void check_stacks(struct checks *checks, struct capture_options *options);
