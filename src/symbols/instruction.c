#include "symbols/instruction.h"

#include <string.h>

#define MAX_PREFIXES 8

/*
 * What follows each opcode: '.' nothing, 'b' a byte, 'z' a number of up to 32 bits, 'v' one of up
 * to 64, 'm' a ModRM operand, 'B' and 'Z' that and then 'b' or 'z'. 'p' is a prefix, 'x' refused.
 */
static const char plain_forms[16][17] = {
	"mmmmbzxxmmmmbzxx", "mmmmbzxxmmmmbzxx", "mmmmbzpxmmmmbzpx", "mmmmbzpxmmmmbzpx",
	"xxxxxxxxxxxxxxxx", "................", "xxxmppppzZbBxxxx", "bbbbbbbbbbbbbbbb",
	"BZxBmmmmmmmmmmmx", "..........x.xx..", "xxxx....bz......", "bbbbbbbbvvvvvvvv",
	"BBx.xxBZx.xxxxxx", "mmmmxxx.mmmmmmmm", "xxxxxxxxzzxbxxxx", "pxppx.mm......mm",
};

static const char escaped_forms[16][17] = {
	"xxxxx.xxxxxxxmxx", "mmmmmmmmmmmmmmmm", "xxxxxxxxmmmmmmmm", "x.xxxxxxxxxxxxxx",
	"mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "BBBBmmm.xxxxmmmm",
	"zzzzzzzzzzzzzzzz", "mmmmmmmmmmmmmmmm", "xx.mBmxxxxxmBmmm", "mmmmmmmmmxBmmmmm",
	"mmBmBBBm........", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmx",
};

enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8
};

static s64 take_signed(const u8 **at, int size)
{
	int unused_bits = 64 - 8 * size;
	u64 value = 0;

	memcpy(&value, *at, size);
	*at += size;
	return size ? (s64)(value << unused_bits) >> unused_bits : 0;
}

static void take_modrm(const u8 **at, u8 rex, struct instruction *instruction)
{
	u8 modrm = *(*at)++, mode = modrm >> 6, low = modrm & 7;
	bool is_indexed = false, has_base;

	instruction->reg = (modrm >> 3 & 7) | (rex & REX_R ? 8 : 0);
	if (mode == 3) {
		instruction->rm = low | (rex & REX_B ? 8 : 0);
		return;
	}
	if (low == 4) {
		u8 sib = *(*at)++;

		is_indexed = (sib >> 3 & 7) != 4 || rex & REX_X;
		low = sib & 7;
	}
	has_base = mode || low != 5;
	if (has_base && !is_indexed)
		instruction->base = low | (rex & REX_B ? 8 : 0);
	instruction->displacement = take_signed(at, mode == 2 || !has_base ? 4 : mode);
}

static int immediate_size(char form, bool is_wide, bool is_narrow)
{
	if (form == 'b' || form == 'B')
		return 1;
	if (form == 'v' && is_wide)
		return 8;
	if (form == 'v' || form == 'z' || form == 'Z')
		return is_narrow && !is_wide ? 2 : 4;
	return 0;
}

bool instruction_decode(const u8 bytes[MAX_INSTRUCTION_BYTES], struct instruction *instruction)
{
	const u8 *at = bytes;
	bool is_narrow = false, is_escaped;
	u8 rex = 0, opcode;
	char form;

	while (at < bytes + MAX_PREFIXES && plain_forms[*at >> 4][*at & 15] == 'p')
		is_narrow |= *at++ == 0x66;
	if (*at >> 4 == 4)
		rex = *at++;
	is_escaped = *at == 0x0f;
	at += is_escaped;
	opcode = *at++;
	form = (is_escaped ? escaped_forms : plain_forms)[opcode >> 4][opcode & 15];
	*instruction = (struct instruction){ .opcode = is_escaped ? 0x0f00 | opcode : opcode,
					     .is_wide = rex & REX_W,
					     .reg = (opcode & 7) | (rex & REX_B ? 8 : 0),
					     .rm = -1,
					     .base = -1 };
	if (strchr("mBZ", form))
		take_modrm(&at, rex, instruction);
	/* Of the instructions that share these opcodes, only TEST has an immediate. */
	if ((instruction->opcode == 0xf6 || instruction->opcode == 0xf7) && instruction->reg < 2)
		form = opcode == 0xf6 ? 'B' : 'Z';
	instruction->immediate = take_signed(&at, immediate_size(form, rex & REX_W, is_narrow));
	instruction->size = at - bytes;
	return form != 'x' && form != 'p';
}
