/* Fingerprints of what a caller asks for, to tell a repeat from another request under the same key. They are
 * stored, so how they are made must never change. No I/O. */
#pragma once

#include "rpc/request.h"

typedef struct {
    uint8_t bytes[32];
} digest;

/* The digest of `before` and the work. The order of headers and the trace context do not count; the events'
 * headers are sorted in place. */
digest digest_work(digest before, const work *order);
