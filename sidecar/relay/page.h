/* A run of one batch's events, small enough to hold in memory. */
#pragma once

#include "relay/cursor.h"

enum { MAX_PAGE_ROWS = 4000 };

typedef struct {
    event_ref ref;
    int64_t time_us;
    const char *topic; /* NULL if the event has been parked. */
    ac_bytes id;
    ac_bytes type;
    ac_bytes subject;
    ac_bytes content_type;
    ac_bytes headers; /* The elements of a PostgreSQL array: names and values in turn. */
    ac_bytes key;
    ac_bytes payload;
} outbox_event;

typedef struct {
    bool found;     /* Otherwise there is no batch to read, and the rest is empty. */
    bool more;      /* Further events are probably waiting. */
    bool retry_due; /* Nothing must be read ahead, so that a hold gets its turn. */
    position end;   /* Where reading goes on. Its total means nothing. */
    outbox_event *events;
    size_t count;
    size_t bytes;
    void *rows; /* What the events point into. */
} page;

/* Leaves it empty. */
void page_clear(page *self);
