/* Names what was waited for. */
#pragma once

#include "classify/rules.h"

resource_namer name_call, name_child, name_client, name_file, name_holder, name_listener,
	name_mutex, name_other_end, name_peer, name_quota, name_runtime_lock;

/* "127.0.0.1:80", "[::1]:80" or a Unix socket's path. Nothing if the socket has no peer. */
void append_address(GString *text, const struct file_record *socket);
