/* The process's tracer, for the files that implement trace/trace.h. */
#pragma once

#include "trace/exporter.h"

typedef struct {
    trace_options options;
    exporter *out;
} tracer;

/* NULL while tracing is off. It is set before any part that traces starts, and cleared after they stop. */
extern const tracer *the_tracer;
