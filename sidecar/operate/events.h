/* Finding and following events. */
#pragma once

#include "operate/filter.h"
#include "operate/session.h"

enum { PAYLOADS_NONE = -1, PAYLOADS_WHOLE = 1 << 28 };

typedef struct {
    event_filter filter;
    int64_t limit;
    int64_t payload_bytes; /* How much of each payload to give, along with the headers. */
} event_query;

/* The newest that fit, each with its story. It stops searching after `budget_ms`, and says so. */
AC_MUST_USE ac_status operate_events(session *self, const event_query *query, int64_t budget_ms,
                                     json_t **answer, ac_error *error);

/* Hands over events as they are published, until `take` returns false. It outlasts outages. */
AC_MUST_USE ac_status operate_tail(session *self, const event_query *query,
                                   bool (*take)(const json_t *event, void *context), void *context,
                                   ac_error *error);

/* The query's `payload_bytes`, as SQL takes them. */
ac_pg_value event_query_payloads(const event_query *query);
