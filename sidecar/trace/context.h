/* W3C Trace Context, and the decision to sample. No I/O. */
#pragma once

#include "aftercommit/common.h"

#define TRACEPARENT_SIZE sizeof "00-00000000000000000000000000000000-0000000000000000-00"

typedef struct {
    uint8_t trace_id[16];
    uint8_t span_id[8];
    bool sampled;
} trace_context;

/* False for a null or malformed header. */
bool trace_context_parse(ac_bytes traceparent, trace_context *context);
void trace_context_format(const trace_context *context, char traceparent[TRACEPARENT_SIZE]);

typedef struct {
    bool follows_parent;
    double ratio; /* Of traces, where no parent decides. */
} trace_sampler;

/* Every process with the same ratio decides alike for one trace. */
bool trace_sample(trace_sampler sampler, const trace_context *context, bool has_parent);
