/* A call's place in a trace. */
#pragma once

#include "grpc/call.h"
#include "trace/trace.h"

#define TRACESTATE "tracestate"

/* The W3C trace context that a call's events get by default. Either part may be null. */
typedef struct {
    ac_bytes parent;
    ac_bytes state;
} call_trace;

/* The context borrows from the call and from the span. */
typedef struct {
    trace_call span;
    call_trace context;
} visit;

/* A malformed traceparent counts as none. End it with trace_call_end(). */
void visit_begin(visit *self, const ac_grpc_call *call);
