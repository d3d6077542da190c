#include "output/formats.h"

const struct format formats[] = {
	{ "text", ".txt .text .log", text_write },
	{ "json", ".json", json_write },
	{ 0 },
};
