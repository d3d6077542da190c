#pragma once

#include "analysis/analysis.h"
#include "output/page.h"

/* How much of the machine is in use, and its busiest services. */
void text_put_services(struct page *page, const struct analysis *analysis);
