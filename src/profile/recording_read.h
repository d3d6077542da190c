/* From a recording's tables to a profile. Nothing in them is trusted. */
#pragma once

#include "profile/profile.h"

/* As recording_parse(), for a database whose header has been checked. */
struct profile *recording_read(u8 *bytes, size_t size, char **why);
