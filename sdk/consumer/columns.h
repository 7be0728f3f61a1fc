/* Items as the array parameters of the inbox's SQL functions, and parked rows as events. */
#pragma once

#include "consumer/item.h"
#include "pg/query.h"

typedef enum {
    AC_COLUMN_END,
    AC_COLUMN_ID,
    AC_COLUMN_SCOPE,
    AC_COLUMN_POSITION,
    AC_COLUMN_OFFSET,
    AC_COLUMN_ATTEMPTS,
    AC_COLUMN_THIS_ATTEMPT,
    AC_COLUMN_INTERRUPTIONS,
    AC_COLUMN_FATE,
    AC_COLUMN_DELAY,
    AC_COLUMN_REASON,
    AC_COLUMN_REPLAY,
    AC_COLUMN_TYPE,
    AC_COLUMN_SUBJECT,
    AC_COLUMN_TIMESTAMP,
    AC_COLUMN_TIMESTAMP_TYPE,
    AC_COLUMN_KEY,
    AC_COLUMN_PAYLOAD,
    AC_COLUMN_HEADERS,
} ac_column_kind;

#define AC_COLUMNS(...) ((const ac_column_kind[]){__VA_ARGS__, AC_COLUMN_END})
#define AC_IDENTITY_COLUMNS AC_COLUMN_ID, AC_COLUMN_SCOPE
#define AC_PLACE_COLUMNS AC_IDENTITY_COLUMNS, AC_COLUMN_POSITION, AC_COLUMN_OFFSET

/* Queues `statement` with one more parameter for each column: an array over the items that pass `wanted`,
 * which may be NULL. If none does it queues nothing, and returns false. */
bool ac_columns_queue(PGconn *conn, const ac_pg_statement *statement, const ac_column_kind *columns,
                      const ac_items *items, bool (*wanted)(const ac_item *));

/* Select these first, as binary rows, from a function `k` that gives parked rows. */
#define AC_PARKED_EVENT_SQL                                                                                  \
    "p.topic, p.partition, k.offset, k.timestamp_ms, k.timestamp_type, k.key, k.payload, k.headers"
#define AC_PARKED_EVENT_JOIN "join aftercommit.inbox_positions p on p.id = k.position order by k.id"
#define AC_PARKED_EVENT_WIDTH 8
ac_event *ac_columns_read_event(const PGresult *rows, int row);
