/* Reading parts of a zlib stream without holding all that it inflates to. */
#pragma once

#include "common/base.h"

struct packed;

/* `bytes` must outlive the result. */
struct packed *packed_new(const u8 *bytes, size_t size);

/* Accepts NULL. */
void packed_free(struct packed *packed);

/* Whether the `size` inflated bytes at `offset` were read. */
bool packed_read(struct packed *packed, u64 offset, u8 *to, size_t size);
