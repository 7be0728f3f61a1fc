/* Gathers events, to emit them with one statement for each megabyte. */
#pragma once

#include "aftercommit/v1/outbox.pb-c.h"
#include "pg/value.h"
#include "rpc/pipeline.h"
#include "rpc/visit.h"

enum { EMITTER_COLUMNS = 9 };

/* Start with {0}. */
typedef struct {
    ac_pg_array columns[EMITTER_COLUMNS];
    size_t bytes;
    size_t sent_bytes; /* Those of `bytes` that have left the columns. */
} emitter;

/* Adds the event, or one per row of its result in `response`, which gets their ids. */
void emitter_add(emitter *self, pipeline *line, const Aftercommit__V1__Event *event, call_trace context,
                 Aftercommit__V1__CommitResponse *response);
/* Queues the statement, if there are events, and empties the emitter. Call it on every path. */
void emitter_queue(emitter *self, pipeline *line);

/* Whether any of the events is held back until later. */
bool events_are_delayed(Aftercommit__V1__Event *const *events, size_t count);
