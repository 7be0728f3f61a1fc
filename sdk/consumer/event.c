#include "consumer/event.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "kafka/cloudevent.h"
#include "pg/value.h"

enum { MAX_BINARY_ID_BYTES = 64, MAX_REPLAY_BYTES = 255 };

/* The headers and then all the bytes follow it. */
typedef struct {
    ac_event event;
    size_t size;
    char *made_id; /* These two are seldom needed. */
    char *made_key;
} block;

ac_bytes ac_event_header(const ac_event *event, const char *name) {
    for (size_t i = event->header_count; i--;)
        if (strcmp(event->headers[i].name, name) == 0)
            return event->headers[i].value;
    return (ac_bytes){0};
}

static const char *header_text(const ac_event *event, const char *name, size_t max_size) {
    ac_bytes value = ac_event_header(event, name);
    return value.size && value.size <= max_size && ac_utf8_valid(value.data, value.size) ? value.data : NULL;
}

/* The timestamp tells a record from the one that had its offset before the topic was made anew. */
static char *make_id(const ac_event *event) {
    ac_bytes binary = ac_event_header(event, "id");
    if (!binary.size || binary.size > MAX_BINARY_ID_BYTES)
        return ac_format("%s:%" PRId32 ":%" PRId64 ":%" PRId64, event->topic, event->partition, event->offset,
                         event->timestamp_ms);
    char *hex = ac_alloc(2 * binary.size + 1, 1);
    ac_hex(binary.data, binary.size, hex);
    return hex;
}

static bool is_uuid(const char *text) {
    static const char shape[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    ac_bytes bytes = ac_text_bytes(text);
    return bytes.size == strlen(shape) && ac_has_shape(bytes, shape);
}

static void read_attributes(block *own) {
    ac_event *event = &own->event;
    event->type = header_text(event, AC_HEADER_TYPE, SIZE_MAX);
    event->source = header_text(event, AC_HEADER_SOURCE, SIZE_MAX);
    event->subject = header_text(event, AC_HEADER_SUBJECT, SIZE_MAX);
    event->time = header_text(event, AC_HEADER_TIME, SIZE_MAX);
    event->token = header_text(event, AC_HEADER_TOKEN, SIZE_MAX);
    event->content_type = header_text(event, AC_HEADER_CONTENT_TYPE, SIZE_MAX);
    event->traceparent = header_text(event, AC_HEADER_TRACEPARENT, SIZE_MAX);
    event->replay = header_text(event, AC_HEADER_REPLAY, MAX_REPLAY_BYTES);
    event->id = header_text(event, AC_HEADER_ID, AC_EVENT_MAX_ID_BYTES);
    if (!event->id)
        event->id = header_text(event, "id", AC_EVENT_MAX_ID_BYTES);
    if (!event->id)
        event->id = own->made_id = make_id(event);
    if (event->replay || !is_uuid(event->id))
        own->made_key = ac_format("%s@%016" PRIx64, event->id, (uint64_t)ac_event_scope(event));
    event->idempotency_key = own->made_key ? own->made_key : event->id;
}

static ac_bytes place(char **space, ac_bytes bytes) {
    if (!bytes.data)
        return (ac_bytes){0};
    char *copy = memcpy(*space, bytes.data, bytes.size);
    copy[bytes.size] = '\0';
    *space += bytes.size + 1;
    return (ac_bytes){copy, bytes.size};
}

ac_event *ac_event_new(const ac_event *record, const ac_bytes *fields, size_t header_count) {
    ac_bytes topic = ac_text_bytes(record->topic);
    size_t size = sizeof(block) + header_count * sizeof(ac_record_header) + topic.size + record->key.size +
                  record->payload.size + 3;
    for (size_t i = 0; i < 2 * header_count; i++)
        size += fields[i].size + 1;
    block *own = ac_realloc(NULL, 1, size);
    ac_record_header *headers = (ac_record_header *)(own + 1);
    char *space = (char *)(headers + header_count);
    *own = (block){.size = size,
                   .event = {.headers = headers,
                             .header_count = header_count,
                             .partition = record->partition,
                             .offset = record->offset,
                             .timestamp_ms = record->timestamp_ms,
                             .timestamp_type = record->timestamp_type}};
    own->event.topic = place(&space, topic).data;
    own->event.key = place(&space, record->key);
    own->event.payload = place(&space, record->payload);
    for (size_t i = 0; i < header_count; i++) {
        char *name = (char *)place(&space, fields[2 * i]).data;
        if (name)
            ac_utf8_mend(name, strlen(name));
        headers[i] = (ac_record_header){name ? name : "", place(&space, fields[2 * i + 1])};
    }
    read_attributes(own);
    return &own->event;
}

ac_event *ac_event_decode(const rd_kafka_message_t *record) {
    if (record->err)
        return NULL;
    ac_event raw = {.topic = rd_kafka_topic_name(record->rkt),
                    .partition = record->partition,
                    .offset = record->offset,
                    .key = {record->key, record->key_len},
                    .payload = {record->payload, record->len}};
    raw.timestamp_ms = rd_kafka_message_timestamp(record, &raw.timestamp_type);
    rd_kafka_headers_t *headers;
    size_t count = rd_kafka_message_headers(record, &headers) ? 0 : rd_kafka_header_cnt(headers);
    ac_bytes *fields = ac_alloc(2 * count, sizeof *fields);
    for (size_t i = 0; i < count; i++) {
        const char *name = "";
        rd_kafka_header_get_all(headers, i, &name, &fields[2 * i + 1].data, &fields[2 * i + 1].size);
        fields[2 * i] = ac_text_bytes(name);
    }
    ac_event *event = ac_event_new(&raw, fields, count);
    free(fields);
    return event;
}

void ac_event_free(ac_event *event) {
    if (!event)
        return;
    block *own = (block *)event;
    free(own->made_id);
    free(own->made_key);
    free(own);
}

size_t ac_event_size(const ac_event *event) {
    return ((const block *)event)->size;
}

/* FNV-1a, over each part and its NUL. */
static uint64_t hash_texts(const char *const *parts, size_t count) {
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < count; i++)
        for (size_t at = 0, size = strlen(parts[i]); at <= size; at++)
            hash = (hash ^ (uint8_t)parts[i][at]) * 0x100000001b3;
    return hash;
}

int64_t ac_event_scope(const ac_event *event) {
    const char *parts[] = {event->topic, event->source ? event->source : "",
                           event->replay ? event->replay : ""};
    return (int64_t)hash_texts(parts, AC_COUNT(parts));
}

int64_t ac_event_fingerprint(const ac_event *event) {
    return (int64_t)(hash_texts(&event->id, 1) ^ (uint64_t)event->timestamp_ms);
}

static void pack(ac_buffer *packed, ac_bytes field) {
    uint32_t size = htobe32(field.data ? (uint32_t)field.size : UINT32_MAX);
    ac_buffer_add(packed, &size, sizeof size);
    if (field.data)
        ac_buffer_add(packed, field.data, field.size);
}

void ac_event_pack_headers(const ac_event *event, ac_buffer *packed) {
    ac_buffer_add_text(packed, ""); /* Empty, but not null. */
    for (size_t i = 0; i < event->header_count; i++) {
        pack(packed, ac_text_bytes(event->headers[i].name));
        pack(packed, event->headers[i].value);
    }
}

ac_event *ac_event_unpack(const ac_event *record, ac_bytes packed_headers) {
    size_t count = 0;
    ac_bytes field;
    for (ac_bytes rest = packed_headers; ac_pg_elements_next(&rest, &field);)
        count++;
    ac_bytes *fields = ac_alloc(count, sizeof *fields);
    for (size_t i = 0; i < count; i++)
        ac_pg_elements_next(&packed_headers, &fields[i]);
    ac_event *event = ac_event_new(record, fields, count / 2);
    free(fields);
    return event;
}

ac_event *ac_event_copy(const ac_event *event) {
    ac_buffer packed = {0};
    ac_event_pack_headers(event, &packed);
    ac_event *copy = ac_event_unpack(event, (ac_bytes){packed.data, packed.size});
    ac_buffer_free(&packed);
    return copy;
}
