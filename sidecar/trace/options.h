/* Tracing's settings, from the standard OTEL_* variables. */
#pragma once

#include "config/value.h"
#include "trace/context.h"

typedef struct {
    const char *url;
    ac_pairs headers;
    const char *ca_file;
    const char *cert_file;
    const char *key_file;
    int64_t timeout_ms;
    int64_t delay_ms;
    int64_t queue_size;
    int64_t batch_size;
    trace_sampler sampler;
    ac_pairs resource;
} trace_options;

/* False if tracing is off. As OpenTelemetry prescribes, a bad value is logged and passed over. `store` owns
 * what the options point to. */
bool trace_options_read(setting_store *store, const char *source, trace_options *options);

/* Adds "name=value,name=value", with percent-encoded values, to `pairs`; a later name replaces an earlier
 * one. If it is malformed, adds nothing and returns false. */
bool trace_parse_pairs(setting_store *store, const char *text, ac_pairs *pairs);
