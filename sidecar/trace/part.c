/* Turns tracing on if the OTEL_* variables ask for it. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "runtime/sidecar.h"
#include "trace/tracer.h"

enum { FLUSH_MS = 3000 };

const tracer *the_tracer;

typedef struct {
    const sidecar *owner;
    setting_store store;
    tracer shared;
} tracing;

static ac_status start(sidecar *owner, void **state, ac_error *) {
    tracing *self = *state = ac_alloc(1, sizeof *self);
    self->owner = owner;
    if (trace_options_read(&self->store, owner->settings->source, &self->shared.options)) {
        self->shared.out = exporter_start(&self->shared.options);
        the_tracer = &self->shared;
        ac_log(AC_LOG_INFO, "exporting traces by OTLP");
    }
    return AC_OK;
}

static void stop(void *state) {
    tracing *self = state;
    the_tracer = NULL;
    if (self->shared.out)
        exporter_stop(self->shared.out, AC_MIN(self->owner->stop_deadline_ms, ac_now_ms() + FLUSH_MS));
    setting_store_free(&self->store);
    free(self);
}

const part trace_part = {.stage = STAGE_ADMIN, .start = start, .stop = stop};
