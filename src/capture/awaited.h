/* Which of a call's descriptors it was waiting for. */
#pragma once

#include "bpf/records.h"

/* NULL if the record has none. */
const struct file_record *awaited_file(const struct wait_record *record);
