/* Choosing a process on the screen, when the command line names none. */
#pragma once

#include "common/base.h"

/* The terminal must be open. Returns 0 if the user leaves instead. */
pid_t pick_process(void);
