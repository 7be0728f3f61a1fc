#include "trace/otlp.h"

#include <endian.h>
#include <string.h>

#include "base/text.h"

/* The field numbers of opentelemetry/proto/{trace,common,resource}/v1, which are stable. */
enum {
    REQUEST_RESOURCE_SPANS = 1,
    RESOURCE_SPANS_RESOURCE = 1,
    RESOURCE_SPANS_SCOPES = 2,
    RESOURCE_ATTRIBUTE = 1
};
enum { SCOPE_SPANS_SCOPE = 1, SCOPE_SPANS_SPAN = 2, SCOPE_NAME = 1, SCOPE_VERSION = 2 };
enum { SPAN_TRACE_ID = 1, SPAN_ID = 2, SPAN_PARENT_ID = 4, SPAN_NAME = 5, SPAN_KIND = 6 };
enum { SPAN_START = 7, SPAN_END = 8, SPAN_ATTRIBUTE = 9, SPAN_STATUS = 15 };
enum { ATTRIBUTE_KEY = 1, ATTRIBUTE_VALUE = 2, VALUE_TEXT = 1, VALUE_NUMBER = 3 };
enum { STATUS_CODE = 3, STATUS_CODE_ERROR = 2 };

enum { WIRE_VARINT, WIRE_FIXED64, WIRE_BYTES };
enum { MAX_TEXT_BYTES = 256 };

static void add_varint(ac_buffer *out, uint64_t number) {
    uint8_t bytes[10];
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[size++] = (uint8_t)(number | 0x80);
    bytes[size++] = (uint8_t)number;
    ac_buffer_add(out, bytes, size);
}

static void add_number(ac_buffer *out, unsigned field, uint64_t number) {
    add_varint(out, field << 3 | WIRE_VARINT);
    add_varint(out, number);
}

static void add_time(ac_buffer *out, unsigned field, int64_t wall_us) {
    uint64_t nanoseconds = htole64((uint64_t)wall_us * 1000);
    add_varint(out, field << 3 | WIRE_FIXED64);
    ac_buffer_add(out, &nanoseconds, sizeof nanoseconds);
}

static void add_bytes(ac_buffer *out, unsigned field, const void *data, size_t size) {
    add_varint(out, field << 3 | WIRE_BYTES);
    add_varint(out, size);
    ac_buffer_add(out, data, size);
}

/* One string that is not UTF-8 would make the collector refuse the whole request. */
static void add_text(ac_buffer *out, unsigned field, ac_bytes text) {
    size_t size = AC_MIN(text.size, MAX_TEXT_BYTES);
    add_bytes(out, field, text.data, size);
    ac_utf8_mend(out->data + out->size - size, size);
}

/* Frees `message`. */
static void add_message(ac_buffer *out, unsigned field, ac_buffer *message) {
    add_bytes(out, field, message->data, message->size);
    ac_buffer_free(message);
}

static void add_attribute(ac_buffer *out, unsigned field, span_attribute attribute) {
    if (!attribute.is_number && !attribute.text.data)
        return;
    ac_buffer value = {0};
    if (attribute.is_number)
        add_number(&value, VALUE_NUMBER, attribute.number);
    else
        add_text(&value, VALUE_TEXT, attribute.text);
    ac_buffer pair = {0};
    add_text(&pair, ATTRIBUTE_KEY, ac_text_bytes(attribute.key));
    add_message(&pair, ATTRIBUTE_VALUE, &value);
    add_message(out, field, &pair);
}

void otlp_begin_span(ac_buffer *out, const trace_span *span, span_kind kind, const char *name,
                     const span_attribute *attributes, size_t count) {
    add_bytes(out, SPAN_TRACE_ID, span->context.trace_id, sizeof span->context.trace_id);
    add_bytes(out, SPAN_ID, span->context.span_id, sizeof span->context.span_id);
    if (span->has_parent)
        add_bytes(out, SPAN_PARENT_ID, span->parent_id, sizeof span->parent_id);
    add_text(out, SPAN_NAME, ac_text_bytes(name));
    add_number(out, SPAN_KIND, kind);
    add_time(out, SPAN_START, span->start_us);
    for (size_t i = 0; i < count; i++)
        add_attribute(out, SPAN_ATTRIBUTE, attributes[i]);
}

void otlp_end_span(ac_buffer *out, int64_t end_us, const char *failure) {
    add_time(out, SPAN_END, end_us);
    if (!failure)
        return;
    add_attribute(out, SPAN_ATTRIBUTE, (span_attribute){.key = "error.type", .text = ac_text_bytes(failure)});
    ac_buffer status = {0};
    add_number(&status, STATUS_CODE, STATUS_CODE_ERROR);
    add_message(out, SPAN_STATUS, &status);
}

static void add_scope_spans(ac_buffer *out, const ac_buffer *spans, size_t count) {
    ac_buffer scope = {0};
    add_text(&scope, SCOPE_NAME, ac_text_bytes("aftercommit"));
    add_text(&scope, SCOPE_VERSION, ac_text_bytes(AFTERCOMMIT_VERSION));
    ac_buffer scope_spans = {0};
    add_message(&scope_spans, SCOPE_SPANS_SCOPE, &scope);
    for (size_t i = 0; i < count; i++)
        add_bytes(&scope_spans, SCOPE_SPANS_SPAN, spans[i].data, spans[i].size);
    add_message(out, RESOURCE_SPANS_SCOPES, &scope_spans);
}

void otlp_request(ac_buffer *out, ac_pairs resource, const ac_buffer *spans, size_t count) {
    ac_buffer attributes = {0};
    for (const ac_pair *pair = resource.items; pair < resource.items + resource.count; pair++)
        add_attribute(&attributes, RESOURCE_ATTRIBUTE,
                      (span_attribute){.key = pair->name, .text = ac_text_bytes(pair->value)});
    ac_buffer resource_spans = {0};
    add_message(&resource_spans, RESOURCE_SPANS_RESOURCE, &attributes);
    add_scope_spans(&resource_spans, spans, count);
    add_message(out, REQUEST_RESOURCE_SPANS, &resource_spans);
}
