/* The mapped files of all processes, each held once, by identity rather than by path. */
#pragma once

#include "symbols/symbols.h"
#include "symbols/viewpoint.h"

struct files;
struct file;

/* None yet. */
struct files *files_new(void);

/* Frees all files and their modules. */
void files_free(struct files *files);

/* A reference to the file behind `mapping`, even an unreachable one; NULL for anonymous memory. */
struct file *files_get(struct files *files, struct viewpoint *viewpoint,
		       const struct mapping *mapping);

/* Takes another reference. Accepts NULL. */
void file_ref(struct file *file);

/* Drops a reference. Only the most recently used of the files without any stay loaded. */
void file_unref(struct file *file);

/* The file's module, whose address is not reused before files_free(). */
struct module *file_module(const struct file *file);
