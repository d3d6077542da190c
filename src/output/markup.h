/* What the SVG and HTML outputs share: escaping, and the style sheets and script in web/. */
#pragma once

#include "analysis/analysis.h"

extern const char flame_css[], flame_js[], report_css[];

/* Hostile bytes as text for an element or a quoted attribute. Interned. */
const char *escaped(const char *raw);

/* The same for a sentence, whose `quoted` parts become HTML code elements. */
const char *escaped_prose(const char *raw);

/* A fraction as "94%" or "&lt;1%". */
const char *escaped_percent(double fraction);

/* What goes before a figure to mark it as an estimate. */
static inline const char *estimate_mark(bool estimated)
{
	return estimated ? "~" : "";
}

/* A class in words for someone who has not read the manual: "Child process". */
const char *class_title(enum wait_class class);
