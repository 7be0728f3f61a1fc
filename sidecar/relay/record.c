#include "relay/record.h"

#include "base/clock.h"
#include "kafka/cloudevent.h"
#include "pg/value.h"

#define LITERAL(text) ((ac_bytes){text, sizeof(text) - 1})

enum { OWN_HEADERS = 8 };

typedef void header_visitor(void *context, ac_bytes name, ac_bytes value);

static inline void visit_headers(const outbox_event *event, const record_origin *origin, const char *time,
                                 header_visitor *visit, void *context) {
    visit(context, LITERAL(AC_HEADER_SPECVERSION), LITERAL("1.0"));
    visit(context, LITERAL(AC_HEADER_ID), event->id);
    visit(context, LITERAL(AC_HEADER_SOURCE), origin->source);
    visit(context, LITERAL(AC_HEADER_TYPE), event->type);
    visit(context, LITERAL(AC_HEADER_TIME), (ac_bytes){time, AC_TIME_SIZE - 1});
    visit(context, LITERAL(AC_HEADER_TOKEN), origin->token);
    /* CloudEvents allows these to be absent, but not empty. */
    if (event->subject.size)
        visit(context, LITERAL(AC_HEADER_SUBJECT), event->subject);
    if (event->content_type.size)
        visit(context, LITERAL(AC_HEADER_CONTENT_TYPE), event->content_type);
    ac_bytes rest = event->headers;
    for (ac_bytes name, value; ac_pg_elements_next(&rest, &name) && ac_pg_elements_next(&rest, &value);)
        visit(context, name, value);
}

static void add_header(void *headers, ac_bytes name, ac_bytes value) {
    rd_kafka_header_add(headers, name.data, (ssize_t)name.size, value.data, (ssize_t)value.size);
}

rd_kafka_headers_t *record_headers(const outbox_event *event, const record_origin *origin) {
    char time[AC_TIME_SIZE];
    ac_format_time(event->time_us, time);
    rd_kafka_headers_t *headers = rd_kafka_headers_new(OWN_HEADERS);
    visit_headers(event, origin, time, add_header, headers);
    return headers;
}

static size_t varint_size(size_t number) {
    size_t size = 1;
    for (number <<= 1; number >= 0x80; number >>= 7)
        size++;
    return size;
}

static size_t field_size(ac_bytes field) {
    return varint_size(field.size) + field.size;
}

typedef struct {
    size_t count;
    size_t bytes;
} tally;

static void count_header(void *context, ac_bytes name, ac_bytes value) {
    tally *sum = context;
    sum->count++;
    sum->bytes += field_size(name) + field_size(value);
}

size_t record_size(const outbox_event *event, const record_origin *origin) {
    const size_t batch_header = 61;
    const size_t attributes_and_deltas = 3;
    tally headers = {0};
    visit_headers(event, origin, NULL, count_header, &headers);
    size_t body = attributes_and_deltas + field_size(event->key) + field_size(event->payload) +
                  varint_size(headers.count) + headers.bytes;
    return batch_header + varint_size(body) + body;
}
