/* Spans in OTLP's protobuf encoding. No I/O. */
#pragma once

#include "base/buffer.h"
#include "trace/context.h"

typedef enum { SPAN_SERVER = 2, SPAN_PRODUCER = 4, SPAN_CONSUMER = 5 } span_kind;

/* Text, which is left out if null and cut after 256 bytes, or else a number. */
typedef struct {
    const char *key;
    ac_bytes text;
    bool is_number;
    int64_t number;
} span_attribute;

typedef struct {
    trace_context context; /* It is recorded if this is sampled. */
    uint8_t parent_id[8];
    bool has_parent;
    int64_t start_us;
} trace_span;

/* An encoded span is its beginning followed by its end. */
void otlp_begin_span(ac_buffer *out, const trace_span *span, span_kind kind, const char *name,
                     const span_attribute *attributes, size_t count);
/* `failure` is a short class of error, or NULL. */
void otlp_end_span(ac_buffer *out, int64_t end_us, const char *failure);

/* An ExportTraceServiceRequest. */
void otlp_request(ac_buffer *out, ac_pairs resource, const ac_buffer *spans, size_t count);
