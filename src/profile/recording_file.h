/*
 * The file under a recording's database. SQLite's own journals are side files, without which a copy
 * can be corrupt. This one's journal is its own tail, and is there only during a commit.
 */
#pragma once

#include <sqlite3.h>

#include "common/base.h"

/* Small, as each second leaves part of a page empty. */
#define RECORDING_PAGE_SIZE 1024

struct recording_file;

/* A new database on `fd`, an empty regular file. Its transactions may not shrink it. */
struct recording_file *recording_file_new(int fd);

/* It belongs to the file. */
sqlite3 *recording_file_database(const struct recording_file *file);

/* Ends the open transaction, or drops it unless `whole`. Returns 0 or a negative errno. */
int recording_file_commit(struct recording_file *file, bool whole);

void recording_file_free(struct recording_file *file);

/* Finishes, in a file's bytes, the commit that was interrupted, if any. */
void recording_file_replay(u8 *bytes, size_t size);
