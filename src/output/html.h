/* The parts of the HTML report that html.c puts together. */
#pragma once

#include <stdio.h>

#include "analysis/analysis.h"

void html_findings(FILE *out, const struct analysis *analysis);
void html_idle(FILE *out, const struct analysis *analysis);

/* How many findings are shown in full. The nth has the id "finding-n". */
guint html_card_count(const struct analysis *analysis);

/* A finding in one line: its class, what it waited for and where. */
void html_finding_line(FILE *out, const struct finding *finding);

/* What to do about a finding, if it matters enough. */
void html_advice(FILE *out, const struct finding *finding);

void html_time_split(FILE *out, const struct analysis *analysis);
void html_timeline(FILE *out, const struct analysis *analysis);
void html_wait_histogram(FILE *out, const struct finding *finding);
void html_turn_histogram(FILE *out, const struct analysis *analysis);
