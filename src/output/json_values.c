#include "output/json_values.h"

#include <stdlib.h>

json_t *json_text(const char *raw)
{
	g_autofree char *valid = raw ? g_utf8_make_valid(raw, -1) : NULL;

	return raw ? json_string_nocheck(valid) : json_null();
}

json_t *json_texts(const GPtrArray *texts)
{
	json_t *array = json_array();

	for_each_pointer(char, text, texts)
		json_array_append_new(array, json_text(text));
	return array;
}

json_t *json_frame(const struct frame *frame)
{
	json_t *object;

	if (!frame)
		return json_null();
	object = json_pack("{so so so so ss ss}", "function", json_text(frame->function), "file",
			   json_text(frame->file), "line",
			   frame->line ? json_integer(frame->line) : json_null(), "module",
			   json_text(frame->module), "kind", frame_kind_name(frame->kind), "role",
			   frame_role_name(frame->role));
	if (!frame->function)
		json_object_set_new(object, "offset", json_integer((json_int_t)frame->offset));
	if (frame->inlined)
		json_object_set_new(object, "inlined", json_true());
	if (frame->approximate)
		json_object_set_new(object, "approximate", json_true());
	return object;
}

void json_put(FILE *out, json_t *value)
{
	/* Escaping all but ASCII keeps C1 controls from acting on a terminal. */
	char *text =
		json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));

	fputs(text, out);
	free(text);
	json_decref(value);
}
