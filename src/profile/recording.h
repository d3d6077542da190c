/* A profile as one SQLite file. docs/recordings.md describes the format. */
#pragma once

#include "profile/profile.h"

#define RECORDING_EXTENSION ".offcpu"

/* Reads a recording, which is not trusted. NULL after a message on stderr. */
struct profile *recording_load(const char *path);

/* The same from bytes, which it may change. On failure `*why` is "it is empty" or the like. */
struct profile *recording_parse(u8 *bytes, size_t size, char **why);

/*
 * Writes every sealed slice of a profile, folded or not, to an empty regular file, such as
 * fileno() of a new output_file. Returns 0 or a negative errno, and prints nothing.
 */
int recording_save(const struct profile *profile, int fd);

/* Writes a profile while it grows. Whenever it is interrupted, the file holds a recording. */
struct recorder;

/* `fd` is as for recording_save(), and stays the caller's. */
struct recorder *recorder_new(int fd);

/*
 * Adds the slices sealed since the last call, which must not have been folded unless this call is
 * the first. A recording counts as cut short until a call with `last`. Returns as recording_save();
 * after a failure the file holds what earlier calls wrote, and later calls fail too.
 */
int recorder_write(struct recorder *recorder, const struct profile *profile, bool last);

void recorder_free(struct recorder *recorder);
