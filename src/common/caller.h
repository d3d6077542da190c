/* The user who called sudo. Commands run as that user, and output files belong to them. */
#pragma once

#include "common/base.h"

/* False unless offcpu runs as root through sudo, for another user. */
bool caller_identity(uid_t *uid, gid_t *gid);

/* That user's home directory, or else our own. Valid until the next look-up of a user. */
const char *caller_home(void);
