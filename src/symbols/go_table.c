#include "symbols/go_table.h"

#include "symbols/go_file.h"
#include "symbols/go_role.h"

#include <string.h>

#define MAX_INLINED 128
#define MAX_TEXT 4096
/* A function's tables are numbered alike in every version. */
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3

enum {
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_SP = 2
};

/* runtime.pcHeader. The last five are offsets from its start. */
struct header {
	u64 signature, function_count, file_count, unused;
	u64 names, units, files, values, records;
};

/* What all versions of runtime._func begin with. */
struct record {
	u32 entry, name, argument_size, defer_return;
	u32 frame_sizes, files, lines; /* each the offset of a table of values by address */
	u32 pcdata_count, unit;
};

/* And what they end with. Offsets of further tables follow. */
struct record_end {
	u8 id, flags, unused, funcdata_count;
};

struct format {
	u32 record_end;
	u32 call_size, call_id, call_name, call_parent; /* of runtime.inlinedCall */
};

static const struct format format_1_18 = { 36, 20, 2, 12, 16 }, format_1_20 = { 40, 16, 0, 4, 8 };

/* Functions whose flags in the table do not say how to unwind them. */
static const struct special {
	const char *name;
	enum go_return where;
	bool only_frameless, injected;
} specials[] = {
	/* Their frame pointer leads into a goroutine that may have left the thread. */
	{ "runtime.mcall", GO_RETURN_NONE, false, false },
	{ "runtime.morestack", GO_RETURN_NONE, false, false },
	/* Without a frame pointer, nothing leads back to the stack that they have left. */
	{ "runtime.systemstack", GO_RETURN_NONE, true, false },
	{ "runtime.asmcgocall", GO_RETURN_NONE, true, false },
	{ "gogo", GO_RETURN_NONE, true, false },
	/* It builds a frame of the same size on the stack that it moves to. */
	{ "runtime.cgocallback", GO_RETURN_ABOVE_FRAME, false, false },
	{ "runtime.asyncPreempt", GO_RETURN_ABOVE_FRAME, false, true },
	{ "runtime.sigpanic", GO_RETURN_ABOVE_FRAME, false, true },
};

struct span {
	const u8 *bytes;
	size_t size;
};

struct go_table {
	struct span table, funcdata;
	struct header header;
	const struct format *format;
	u64 text;
	u64 switch_entry; /* of runtime.systemstack_switch, from `text` */
	int wrapper_id;	  /* -1 if unknown */
	struct go_roots roots;
};

struct function {
	struct record record;
	struct record_end end;
	u64 tables; /* where the offsets of its pcdata and funcdata are */
	u32 size;
};

static bool span_read(const struct span *span, u64 offset, void *to, size_t size)
{
	if (offset > span->size || size > span->size - offset)
		return false;
	memcpy(to, span->bytes + offset, size);
	return true;
}

/* Out of bounds it gives all ones, which is also how the linker writes "none". */
static u32 span_u32(const struct span *span, u64 offset)
{
	u32 value = G_MAXUINT32;

	span_read(span, offset, &value, sizeof(value));
	return value;
}

static const char *span_text(const struct span *span, u64 offset)
{
	if (offset >= span->size ||
	    !memchr(span->bytes + offset, 0, MIN(span->size - offset, MAX_TEXT)))
		return NULL;
	return (const char *)span->bytes + offset;
}

static bool read_varint(const struct span *span, u64 *offset, u32 *value)
{
	*value = 0;
	for (u32 shift = 0; shift < 32 && *offset < span->size; shift += 7) {
		u8 byte = span->bytes[(*offset)++];

		*value |= (u32)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

/* Runs a table of (change of value, length of code) up to `position`. -1 means no value. */
static s32 value_at(const struct go_table *table, u32 start, u32 position)
{
	u64 offset = table->header.values + start, reached = 0;
	u32 value = G_MAXUINT32, change, length;

	while (start && read_varint(&table->table, &offset, &change) && (change || !reached) &&
	       read_varint(&table->table, &offset, &length) && length) {
		value += (change >> 1) ^ -(change & 1);
		reached += length;
		if (position < reached)
			return (s32)value;
	}
	return -1;
}

/* The records begin with an index of (entry, offset of record), and the end of the last entry. */
static u32 index_word(const struct go_table *table, u64 number, u32 word)
{
	return span_u32(&table->table, table->header.records + (2 * number + word) * sizeof(u32));
}

static bool function_numbered(const struct go_table *table, u64 number, struct function *function)
{
	u64 offset = table->header.records + index_word(table, number, 1);
	u64 end = offset + table->format->record_end;

	function->tables = end + sizeof(function->end);
	function->size = index_word(table, number + 1, 0) - index_word(table, number, 0);
	return span_read(&table->table, offset, &function->record, sizeof(function->record)) &&
	       span_read(&table->table, end, &function->end, sizeof(function->end)) &&
	       function->record.entry == index_word(table, number, 0);
}

/* `position` is how far into the function the address lies. */
static bool function_at(const struct go_table *table, u64 address, struct function *function,
			u32 *position)
{
	u64 offset = address - table->text, low = 0, high = table->header.function_count;

	/* Old versions fake a return to this function's very start, which follows no call. */
	if (offset + 1 == table->switch_entry)
		offset++;
	if (offset < index_word(table, low, 0) || offset >= index_word(table, high, 0))
		return false;
	while (high - low > 1) {
		u64 middle = (low + high) / 2;

		if (index_word(table, middle, 0) <= offset)
			low = middle;
		else
			high = middle;
	}
	*position = offset - index_word(table, low, 0);
	/* C code that Go's own linker took in is listed, with no tables. */
	return function_numbered(table, low, function) && function->record.frame_sizes;
}

static const char *name_at(const struct go_table *table, u32 offset)
{
	return span_text(&table->table, table->header.names + offset);
}

/* A function in assembly has a wrapper of the same name, which is passed over. */
static bool function_named(const struct go_table *table, const char *name,
			   struct function *function)
{
	for (u64 number = 0; number < table->header.function_count; number++)
		if (function_numbered(table, number, function) &&
		    function->end.id != table->wrapper_id &&
		    !g_strcmp0(name_at(table, function->record.name), name))
			return true;
	return false;
}

static const char *file_at(const struct go_table *table, const struct function *function,
			   u32 position)
{
	s32 number = value_at(table, function->record.files, position);
	u64 slot = table->header.units + ((u64)function->record.unit + (u32)number) * sizeof(u32);

	if (number < 0)
		return NULL;
	return span_text(&table->table, table->header.files + span_u32(&table->table, slot));
}

static const char *file_of(const struct go_table *table, const char *name)
{
	struct function function;

	return function_named(table, name, &function) ? file_at(table, &function, 0) : NULL;
}

static struct span span_at(struct Elf *elf, u64 address, u64 most)
{
	size_t size;
	const u8 *bytes = go_file_bytes(elf, address, &size);

	return (struct span){ bytes, MIN(size, most) };
}

struct go_table *go_table_open(struct Elf *elf)
{
	struct go_module module;
	struct function function;
	struct go_table *table;

	if (!go_file_is_go(elf) || !go_file_module(elf, &module))
		return NULL;
	table = g_new0(struct go_table, 1);
	table->table = span_at(elf, module.table, module.table_size);
	if (!span_read(&table->table, 0, &table->header, sizeof(table->header)) ||
	    table->header.function_count > table->table.size / sizeof(struct record)) {
		go_table_free(table);
		return NULL;
	}
	table->funcdata = span_at(elf, module.funcdata, G_MAXUINT32);
	table->format = module.since_1_20 ? &format_1_20 : &format_1_18;
	table->text = module.text;
	/* The number that marks wrappers changes with the version. This function always has it. */
	table->wrapper_id = -1;
	if (function_named(table, "runtime.deferreturn", &function) && function.end.id)
		table->wrapper_id = function.end.id;
	if (function_named(table, "runtime.systemstack_switch", &function))
		table->switch_entry = function.record.entry;
	table->roots = go_roots_from(file_of(table, "runtime.goexit"), file_of(table, "main.main"));
	return table;
}

void go_table_free(struct go_table *table)
{
	g_free(table);
}

bool go_table_find(const struct go_table *table, const char *name, u64 *address, u64 *size)
{
	struct function function;

	if (!function_named(table, name, &function))
		return false;
	*address = table->text + function.record.entry;
	*size = function.size;
	return true;
}

static enum go_return return_by_flags(u8 flags, s32 frame_size)
{
	if (flags & FLAG_TOP_FRAME)
		return GO_RETURN_NONE;
	if (flags & FLAG_WRITES_SP && frame_size > 0)
		return GO_RETURN_FRAME_POINTER;
	return frame_size < 0 ? GO_RETURN_R12 : GO_RETURN_ABOVE_FRAME;
}

bool go_table_rule(const struct go_table *table, u64 address, struct go_rule *rule)
{
	struct function function;
	const char *name;
	u32 position;
	s32 size;

	if (!function_at(table, address, &function, &position))
		return false;
	size = value_at(table, function.record.frame_sizes, position);
	if (size < 0 && size != -(s32)sizeof(u64))
		return false;
	*rule = (struct go_rule){ return_by_flags(function.end.flags, size), MAX(size, 0), false };
	name = function.end.id == table->wrapper_id ? NULL : name_at(table, function.record.name);
	for (u32 i = 0; i < G_N_ELEMENTS(specials); i++) {
		if (!g_strcmp0(name, specials[i].name) && !(size && specials[i].only_frameless)) {
			rule->where = specials[i].where;
			rule->injected = specials[i].injected;
		}
	}
	return true;
}

/* A function's own name, or that of a call inlined in it. */
struct call {
	u32 name;
	u32 parent; /* a position that the table attributes to the call itself */
	u8 id;
};

/* Leaves `call` as it is unless the code at `position` was inlined. */
static bool inlined_call(const struct go_table *table, const struct function *function,
			 u32 position, struct call *call)
{
	const struct format *format = table->format;
	u64 funcdata = function->tables + function->record.pcdata_count * sizeof(u32), offset;
	s32 index;

	if (function->record.pcdata_count <= PCDATA_INLINE_INDEX ||
	    function->end.funcdata_count <= FUNCDATA_INLINE_TREE)
		return false;
	offset = function->tables + PCDATA_INLINE_INDEX * sizeof(u32);
	index = value_at(table, span_u32(&table->table, offset), position);
	if (index < 0)
		return false;
	offset = span_u32(&table->table, funcdata + FUNCDATA_INLINE_TREE * sizeof(u32)) +
		 (u64)index * format->call_size;
	*call = (struct call){
		.name = span_u32(&table->funcdata, offset + format->call_name),
		.parent = span_u32(&table->funcdata, offset + format->call_parent),
		.id = (u8)span_u32(&table->funcdata, offset + format->call_id),
	};
	return true;
}

/* As Go prints it: "main.Map[...]" for "main.Map[go.shape.int]". */
static char *printed_name(const char *name)
{
	const char *open = name ? strchr(name, '[') : NULL;
	const char *close = open ? strrchr(open, ']') : NULL;

	if (!close)
		return g_strdup(name);
	return g_strdup_printf("%.*s[...%s", (int)(open - name), name, close);
}

const struct stack *go_table_frames(const struct go_table *table, u64 address, const char *module)
{
	const struct frame *frames[MAX_INLINED];
	struct function function;
	u32 position, depth = 0;
	bool inlined = true;

	if (!function_at(table, address, &function, &position))
		return NULL;
	for (u32 level = 0; inlined && level < MAX_INLINED; level++) {
		struct call call = { .name = function.record.name, .id = function.end.id };
		struct frame frame = { .module = module, .kind = FRAME_GO };
		s32 line = value_at(table, function.record.lines, position);
		g_autofree char *name = NULL;

		frame.inlined = inlined = inlined_call(table, &function, position, &call);
		frame.function = name = printed_name(name_at(table, call.name));
		frame.offset = name ? 0 : address;
		frame.file = file_at(table, &function, position);
		frame.line = MAX(line, 0);
		frame.role = frame.file ? go_role(&table->roots, frame.file) : ROLE_LIBRARY;
		if (call.id != table->wrapper_id)
			frames[depth++] = frame_intern(&frame);
		position = call.parent;
	}
	return stack_intern(frames, depth);
}
