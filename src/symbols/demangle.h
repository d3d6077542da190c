/* From a linker's name for a function to the programmer's. */
#pragma once

/* A new string: C++ and Rust demangled, without parameters, versions or a compiler's suffixes. */
char *demangle(const char *symbol);
