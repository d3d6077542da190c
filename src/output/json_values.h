/* The JSON forms of what more than one document holds. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "common/frame.h"

/* A string from hostile bytes, or null. */
json_t *json_text(const char *raw);

/* An array of such strings. */
json_t *json_texts(const GPtrArray *texts);

/* An object, or null. */
json_t *json_frame(const struct frame *frame);

/* Writes a value on one line, and drops the reference to it. */
void json_put(FILE *out, json_t *value);
