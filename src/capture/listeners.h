/* Finds the process on this machine that listens at a peer's address. */
#pragma once

#include "bpf/records.h"
#include "common/base.h"

/* For a TCP or UDP socket of process `pid`, within that one's network namespace. 0 if none. */
pid_t listener_owner(pid_t pid, const struct file_record *socket);
