/* Lua functions have no names. As in a traceback, each goes by what its caller called it. */
#include "runtimes/lua_names.h"
#include "runtimes/lua_state.h"

#include <string.h>

/* Flags that keep decode_call()'s results apart from lua_decode()'s. */
#define OF_CALLEE 0x100
#define WITH_TABLE 0x200

/* A variable's record starts with its name, or with a byte below this for a loop's hidden ones. */
#define FIRST_NAME_BYTE 7
#define MAX_STRING_CHUNK 40

const char *const lua_library_globs[] = {
	"*/share/lua/5.*",
	"*/lib/lua/5.*",
	"/usr/lib*/lua/*",
	"*/share/luajit-*",
	"*/lualib/*", /* OpenResty */
	"*/resty_modules/*",
	"*/nginx/modules/*.so", /* the C side of ngx.* */
	"*bin/nginx",
	"*bin/openresty",
	"[[]string *", /* generated code, which has no file to open */
	NULL,
};

/* The functions that an instruction other than a call can run. */
static const struct {
	u8 first, last;
	const char *name;
} implicit_callees[] = {
	{ LUA_OP_GGET, LUA_OP_GGET, "__index" },
	{ LUA_OP_GSET, LUA_OP_GSET, "__newindex" },
	{ LUA_OP_TGETV, LUA_OP_TGETB, "__index" },
	{ LUA_OP_TSETV, LUA_OP_TSETB, "__newindex" },
	{ LUA_OP_ITERC, LUA_OP_ITERC, "(for generator)" },
};

/* What is known of one call. */
struct call {
	struct program *program;
	const struct walk_frame *frame;
	struct lua_proto proto;
	const char *names, *names_end;
};

static bool copy_blob(struct program *program, const struct walk_frame *frame, u32 part, void *to,
		      size_t size)
{
	GBytes *blob = program_blob(program, frame, part);

	if (!blob || g_bytes_get_size(blob) != size)
		return false;
	memcpy(to, g_bytes_get_data(blob, NULL), size);
	return true;
}

/* Passes a string, and returns it unless it is cut short. */
static const char *take_string(const char **at, const char *end)
{
	const char *start = *at, *nul = start < end ? memchr(start, 0, end - start) : NULL;

	*at = nul ? nul + 1 : end;
	return nul ? start : NULL;
}

static u32 take_uleb128(const char **at, const char *end)
{
	u32 value = 0;

	for (u32 shift = 0; *at < end && shift < 32; shift += 7) {
		u8 byte = *(*at)++;

		value |= (u32)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			break;
	}
	return value;
}

static const char *upvalue_name(const struct call *call, u32 index)
{
	const char *at = call->names, *name;

	do
		name = take_string(&at, call->names_end);
	while (name && index--);
	return name;
}

/* Variables are listed in order of birth, and those alive fill the slots in that order. */
static const char *variable_name(const struct call *call, u32 slot)
{
	u64 offset = call->proto.variable_names - call->proto.upvalue_names;
	const char *end = call->names_end, *at;
	u32 born = 0;

	if (offset >= (u64)(end - call->names))
		return NULL;
	for (at = call->names + offset; at < end && *at;) {
		const char *name = NULL;

		if ((u8)*at < FIRST_NAME_BYTE)
			at++;
		else
			name = take_string(&at, end);
		born += take_uleb128(&at, end);
		if (born > call->frame->position)
			break;
		if (call->frame->position - born < take_uleb128(&at, end) && !slot--)
			return name;
	}
	return NULL;
}

/* The name of what an instruction fetches; `part` holds its key if it has one. */
static const char *fetched_name(const struct call *call, u32 instruction, u32 part)
{
	if (LUA_OP(instruction) == LUA_OP_MOV)
		return variable_name(call, LUA_D(instruction));
	if (LUA_OP(instruction) == LUA_OP_UGET)
		return upvalue_name(call, LUA_D(instruction));
	return program_blob_text(call->program, call->frame, part);
}

/* "io.popen" or "pipe:read", from the fetch of a field and the instruction before it. */
static char *qualified_name(const struct call *call, u32 before, u32 fetch, const char *key)
{
	bool method = LUA_OP(before) == LUA_OP_MOV && LUA_A(before) == LUA_A(fetch) + 2 &&
		      LUA_D(before) == LUA_B(fetch);
	const char *table = variable_name(call, LUA_B(fetch));

	if (!table && LUA_A(before) == LUA_B(fetch))
		table = fetched_name(call, before, LUA_PART_TABLE);
	return table ? g_strconcat(table, method ? ":" : ".", key, NULL) : g_strdup(key);
}

static char *callee_name(struct program *program, const struct walk_frame *frame, u32 instruction)
{
	GBytes *names = program_blob(program, frame, LUA_PART_NAMES);
	struct call call = { program, frame, .names = "" };
	const char *name;
	size_t size = 0;
	u32 loader[2];

	for (size_t i = 0; i < G_N_ELEMENTS(implicit_callees); i++)
		if (LUA_OP(instruction) >= implicit_callees[i].first &&
		    LUA_OP(instruction) <= implicit_callees[i].last)
			return g_strdup(implicit_callees[i].name);
	if (!copy_blob(program, frame, LUA_PART_PROTO, &call.proto, sizeof(call.proto)) ||
	    !copy_blob(program, frame, LUA_PART_LOADER, loader, sizeof(loader)))
		return NULL;
	if (names && g_bytes_get_size(names))
		call.names = g_bytes_get_data(names, &size);
	call.names_end = call.names + size;
	name = fetched_name(&call, loader[1], LUA_PART_KEY);
	if (name && frame->flags & WITH_TABLE && LUA_OP(loader[1]) == LUA_OP_TGETS)
		return qualified_name(&call, loader[0], loader[1], name);
	return g_strdup(name);
}

/* A frame that holds only the name of the function that `walked` calls. */
static const struct frame *decode_call(struct program *program, const struct walk_frame *walked)
{
	g_autofree char *name = NULL;
	u32 instruction;

	if (!program_blob(program, walked, LUA_PART_PROTO) ||
	    !copy_blob(program, walked, LUA_PART_INSTRUCTION, &instruction, sizeof(instruction)))
		return NULL;
	name = callee_name(program, walked, instruction);
	return frame_intern(&(struct frame){ .function = name, .kind = FRAME_LUA });
}

void lua_name_frames(struct program *program, struct walk_result *walk)
{
	for (u32 i = 0; i < walk->count; i++) {
		struct walk_frame *frame = &walk->frames[i];
		const struct frame *callee = NULL;

		if (i + 1 < walk->count && frame[1].flags & LUA_CALLING) {
			struct walk_frame caller = frame[1];

			caller.flags =
				frame->flags & LUA_BUILTIN ? OF_CALLEE | WITH_TABLE : OF_CALLEE;
			callee = program_decode(program, &caller, decode_call);
		}
		frame->position = callee ? g_quark_from_static_string(callee->function) : 0;
	}
}

/* "@path" is a file and "=text" a label; anything else is the source itself. */
static char *file_of(const char *chunk_name)
{
	if (*chunk_name == '@' || *chunk_name == '=')
		return g_strdup(chunk_name + 1);
	return g_strdup_printf("[string \"%.*s\"]",
			       (int)MIN(strcspn(chunk_name, "\r\n"), MAX_STRING_CHUNK), chunk_name);
}

static char *function_of(const struct lua_proto *proto, const char *file, const char *called)
{
	g_autofree char *base = g_path_get_basename(file);

	/* A block in nginx's configuration is labelled "content_by_lua(nginx.conf:12)", or less. */
	if (!proto->first_line &&
	    (g_pattern_match_simple("*_by_lua*(*:*)", file) || g_str_has_suffix(file, "_by_lua")))
		return g_strndup(file, strcspn(file, "("));
	if (!proto->first_line && proto->lines)
		return g_strdup("(main chunk)");
	return called && *called ? g_strdup(called)
				 : g_strdup_printf("<%s:%u>", base, proto->first_line);
}

const struct frame *lua_decode(struct program *program, const struct walk_frame *walked)
{
	const char *called = g_quark_to_string(walked->position), *chunk_name;
	g_autofree char *file = NULL, *function = NULL;
	struct frame frame = { .kind = FRAME_LUA };
	struct lua_proto proto;

	if (walked->flags & LUA_BUILTIN) {
		frame.function = called && *called ? called : "(C function)";
		frame.role = ROLE_RUNTIME;
		return frame_intern(&frame);
	}
	chunk_name = program_blob_text(program, walked, LUA_PART_CHUNK_NAME);
	if (!chunk_name || !copy_blob(program, walked, LUA_PART_PROTO, &proto, sizeof(proto)))
		return NULL;
	copy_blob(program, walked, LUA_PART_LINE, &frame.line, lua_line_size(&proto));
	frame.line = proto.lines ? frame.line + proto.first_line : 0;
	file = file_of(chunk_name);
	function = function_of(&proto, file, called);
	frame.file = file;
	frame.function = function;
	/* Builtins written in Lua, such as table.foreach, have no lines. */
	frame.role = proto.lines ? role_by_path(file, lua_library_globs) : ROLE_LIBRARY;
	frame.approximate = walked->flags & LUA_APPROXIMATE;
	return frame_intern(&frame);
}
