/* Names LuaJIT frames from their blobs. Private to the runtime. */
#pragma once

#include "runtimes/runtime.h"

/* Where Lua's installed packages are, for role_by_path(). */
extern const char *const lua_library_globs[];

/* Makes each frame's position the GQuark of the name that its caller knows it by, or 0. */
void lua_name_frames(struct program *program, struct walk_result *walk);

/* A frame_decoder for the frames that lua_name_frames() has been through. */
const struct frame *lua_decode(struct program *program, const struct walk_frame *walked);
