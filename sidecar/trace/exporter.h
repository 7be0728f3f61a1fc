/* A bounded queue of finished spans, and the thread that sends them. Thread-safe. */
#pragma once

#include "base/buffer.h"
#include "trace/options.h"

typedef struct exporter exporter;

/* `options` must outlive it. */
exporter *exporter_start(const trace_options *options);
/* Sends what is queued, until the deadline at most. */
void exporter_stop(exporter *self, int64_t deadline_ms);

/* Takes over the encoded span, and drops it if the queue is full. Never waits for the collector. */
void exporter_add(exporter *self, ac_buffer span);
/* Counts spans that were dropped before they got here. */
void exporter_count_dropped(exporter *self, size_t count);
