/* Whose code a native frame is. */
#pragma once

#include "common/frame.h"
#include "symbols/elf_symbols.h"

/* The role of the code in the file at `path`. */
enum frame_role role_of_module(const char *path, bool is_program);

/* The role of a function in a statically linked program, which holds its own C library. */
enum frame_role role_of_static_function(const struct elf_function *function);

/* The role of `frame`, given that its own is so far that of the code around it. */
enum frame_role role_of_frame(const struct frame *frame);
