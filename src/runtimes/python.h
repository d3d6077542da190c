/* What the files of the CPython runtime share. */
#pragma once

#include "runtimes/python_walk.h"
#include "runtimes/runtime.h"

/* Finds CPython and its version from ELF files alone, so the interpreter need not have started. */
enum probe_result python_probe(struct program *program);
