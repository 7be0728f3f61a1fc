/* The spans of an event's way: the RPC, the relay and the handler. While tracing is off, each call returns at
 * once. Spans hold no key, payload, SQL or error text. Thread-safe. */
#pragma once

#include "aftercommit/consumer.h"
#include "relay/page.h"
#include "trace/otlp.h"

typedef struct {
    trace_span span;
    char own_traceparent[TRACEPARENT_SIZE];
} trace_call;

/* Takes the call's traceparent, which may be null, and returns the one that its events default to: the same,
 * or if it was null that of a trace begun here, which borrows from `call`. */
ac_bytes trace_call_begin(trace_call *call, ac_bytes traceparent);
/* `path` is "/package.Service/Method", and `grpc_status` is 0 for success. */
void trace_call_end(const trace_call *call, const char *path, int grpc_status);

/* The events that are on their way to Kafka. Start with {0}. */
typedef struct {
    struct open_send *spans;
    size_t count;
} trace_sends;

void trace_send_begin(trace_sends *sends, const outbox_event *event);
/* Ends them all, and frees them. */
void trace_sends_end(trace_sends *sends, bool published);

/* A handler's attempt at an event. */
typedef struct {
    trace_span span;
    ac_event event;
    ac_record_header *headers;
    char traceparent[TRACEPARENT_SIZE];
} trace_attempt;

/* Returns the event to hand to the service, valid until the end: `event`, or a copy whose traceparent names
 * the attempt's span. */
const ac_event *trace_attempt_begin(trace_attempt *attempt, const ac_event *event);
/* Returns `verdict`. */
ac_verdict trace_attempt_end(trace_attempt *attempt, const char *subscription, ac_verdict verdict);
