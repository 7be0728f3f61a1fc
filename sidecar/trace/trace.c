#include "trace/trace.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "kafka/cloudevent.h"
#include "pg/value.h"
#include "trace/tracer.h"

#define TEXT(name, value) {.key = (name), .text = ac_text_bytes(value)}
#define BYTES(name, value) {.key = (name), .text = (value)}
#define NUMBER(name, value) {.key = (name), .is_number = true, .number = (value)}

enum { NAME_SIZE = 272 };

struct open_send {
    ac_buffer encoded;
    int64_t start_us;
};

/* Without a parent it begins a trace only if `may_be_root`. */
static trace_span begin_span(ac_bytes traceparent, bool may_be_root) {
    trace_span span = {0};
    span.has_parent = trace_context_parse(traceparent, &span.context);
    if (!span.has_parent && !may_be_root)
        return (trace_span){0};
    if (!span.has_parent)
        arc4random_buf(span.context.trace_id, sizeof span.context.trace_id);
    span.context.sampled = trace_sample(the_tracer->options.sampler, &span.context, span.has_parent);
    if (span.context.sampled) {
        memcpy(span.parent_id, span.context.span_id, sizeof span.parent_id);
        arc4random_buf(span.context.span_id, sizeof span.context.span_id);
        span.start_us = ac_wall_us();
    }
    return span;
}

/* The start may be from another clock, or from before this one stepped back. */
static void finish(ac_buffer encoded, int64_t start_us, const char *failure) {
    int64_t now_us = ac_wall_us();
    otlp_end_span(&encoded, AC_MAX(now_us, start_us), failure);
    exporter_add(the_tracer->out, encoded);
}

ac_bytes trace_call_begin(trace_call *call, ac_bytes traceparent) {
    call->span = the_tracer ? begin_span(traceparent, true) : (trace_span){0};
    if (!call->span.context.sampled || traceparent.data)
        return traceparent;
    trace_context_format(&call->span.context, call->own_traceparent);
    return ac_text_bytes(call->own_traceparent);
}

void trace_call_end(const trace_call *call, const char *path, int grpc_status) {
    if (!call->span.context.sampled)
        return;
    const char *name = path + 1;
    const char *method = strrchr(path, '/') + 1;
    const span_attribute attributes[] = {
        TEXT("rpc.system", "grpc"),
        BYTES("rpc.service", ((ac_bytes){name, strcspn(name, "/")})),
        TEXT("rpc.method", method),
        NUMBER("rpc.grpc.status_code", grpc_status),
    };
    char code[12];
    (void)snprintf(code, sizeof code, "%d", grpc_status);
    ac_buffer encoded = {0};
    otlp_begin_span(&encoded, &call->span, SPAN_SERVER, name, attributes, AC_COUNT(attributes));
    finish(encoded, call->span.start_us, grpc_status ? code : NULL);
}

static ac_bytes traceparent_of(const outbox_event *event) {
    ac_bytes found = {0};
    ac_bytes rest = event->headers;
    for (ac_bytes name, value; ac_pg_elements_next(&rest, &name) && ac_pg_elements_next(&rest, &value);)
        if (ac_bytes_equal(name, ac_text_bytes(AC_HEADER_TRACEPARENT)))
            found = value;
    return found;
}

void trace_send_begin(trace_sends *sends, const outbox_event *event) {
    if (!the_tracer)
        return;
    trace_span span = begin_span(traceparent_of(event), false);
    if (!span.context.sampled)
        return;
    if (sends->count == (size_t)the_tracer->options.queue_size) {
        exporter_count_dropped(the_tracer->out, 1);
        return;
    }
    if ((sends->count & (sends->count - 1)) == 0)
        sends->spans = ac_realloc(sends->spans, 2 * sends->count, sizeof *sends->spans);
    const span_attribute attributes[] = {
        TEXT("messaging.system", "kafka"),        TEXT("messaging.operation.name", "send"),
        TEXT("messaging.operation.type", "send"), TEXT("messaging.destination.name", event->topic),
        BYTES("messaging.message.id", event->id), BYTES("cloudevents.event_type", event->type),
    };
    char name[NAME_SIZE];
    (void)snprintf(name, sizeof name, "send %s", event->topic);
    span.start_us = event->time_us; /* So that it shows the wait in the outbox too. */
    struct open_send *send = &sends->spans[sends->count++];
    *send = (struct open_send){.start_us = span.start_us};
    otlp_begin_span(&send->encoded, &span, SPAN_PRODUCER, name, attributes, AC_COUNT(attributes));
}

void trace_sends_end(trace_sends *sends, bool published) {
    for (size_t i = 0; i < sends->count; i++)
        finish(sends->spans[i].encoded, sends->spans[i].start_us, published ? NULL : "unconfirmed");
    free(sends->spans);
    *sends = (trace_sends){0};
}

const ac_event *trace_attempt_begin(trace_attempt *attempt, const ac_event *event) {
    attempt->span = the_tracer ? begin_span(ac_text_bytes(event->traceparent), false) : (trace_span){0};
    if (!attempt->span.context.sampled)
        return event;
    trace_context_format(&attempt->span.context, attempt->traceparent);
    attempt->headers = ac_alloc(event->header_count, sizeof *event->headers);
    for (size_t i = 0; i < event->header_count; i++) {
        attempt->headers[i] = event->headers[i];
        if (strcmp(event->headers[i].name, AC_HEADER_TRACEPARENT) == 0)
            attempt->headers[i].value = ac_text_bytes(attempt->traceparent);
    }
    attempt->event = *event;
    attempt->event.traceparent = attempt->traceparent;
    attempt->event.headers = attempt->headers;
    return &attempt->event;
}

ac_verdict trace_attempt_end(trace_attempt *attempt, const char *subscription, ac_verdict verdict) {
    if (!attempt->span.context.sampled)
        return verdict;
    static const char *const failures[] = {
        [AC_DONE] = NULL, [AC_TRY_AGAIN] = "retry", [AC_GIVE_UP] = "reject", [AC_CANCELLED] = "cancelled"};
    const ac_event *event = &attempt->event;
    char partition[12];
    (void)snprintf(partition, sizeof partition, "%d", event->partition);
    const span_attribute attributes[] = {
        TEXT("messaging.system", "kafka"),
        TEXT("messaging.operation.name", "process"),
        TEXT("messaging.operation.type", "process"),
        TEXT("messaging.destination.name", event->topic),
        TEXT("messaging.destination.subscription.name", subscription),
        TEXT("messaging.destination.partition.id", partition),
        NUMBER("messaging.kafka.offset", event->offset),
        TEXT("messaging.message.id", event->id),
        TEXT("cloudevents.event_type", event->type),
        NUMBER("aftercommit.attempt", event->attempt),
    };
    char name[NAME_SIZE];
    (void)snprintf(name, sizeof name, "process %s", event->topic);
    ac_buffer encoded = {0};
    otlp_begin_span(&encoded, &attempt->span, SPAN_CONSUMER, name, attributes, AC_COUNT(attributes));
    finish(encoded, attempt->span.start_us, failures[verdict]);
    free(attempt->headers);
    return verdict;
}
