/* Making events. An event is one allocation. */
#pragma once

#include "aftercommit/consumer.h"
#include "base/buffer.h"

#define AC_EVENT_MAX_ID_BYTES 1024

/* Copies the key, payload, coordinates and timestamp of `record`, and reads the rest from the headers. In
 * `fields`, their names and values take turns. */
ac_event *ac_event_new(const ac_event *record, const ac_bytes *fields, size_t header_count);
ac_event *ac_event_copy(const ac_event *event);
/* About how much memory it takes. */
size_t ac_event_size(const ac_event *event);

/* An id is only unique within its topic, source and replay. This hash of the three is stored in claims. */
int64_t ac_event_scope(const ac_event *event);
/* A hash of its id and timestamp, which is stored with positions. */
int64_t ac_event_fingerprint(const ac_event *event);

/* The stored form of the headers; see inbox_headers(). */
void ac_event_pack_headers(const ac_event *event, ac_buffer *packed);
ac_event *ac_event_unpack(const ac_event *record, ac_bytes packed_headers);
