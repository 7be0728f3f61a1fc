#include "consumer/columns.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "pg/value.h"

enum { MAX_PARAMETERS = 16 };

static const char *const fate_names[] = {
    [AC_FATE_DONE] = "handled",
    [AC_FATE_SKIPPED_ABSENT] = "skipped_absent",
    [AC_FATE_SKIPPED_STATE] = "skipped_state",
    [AC_FATE_WAITING] = "waiting",
    [AC_FATE_DEAD] = "dead",
    [AC_FATE_HELD] = "held",
    [AC_FATE_ACTIVE] = "active",
};

static void add_number(ac_pg_array *array, ac_pg_type type, int64_t number) {
    array->type = type;
    ac_pg_array_add_int(array, number);
}

static void add_bytes(ac_pg_array *array, ac_bytes bytes) {
    array->type = AC_PG_BYTEA;
    ac_pg_array_add(array, bytes);
}

static void add_text(ac_pg_array *array, const char *text) {
    array->type = AC_PG_TEXT_TYPE;
    ac_pg_array_add(array, ac_text_bytes(text));
}

static void add_headers(ac_pg_array *array, const ac_event *event) {
    ac_buffer packed = {0};
    ac_event_pack_headers(event, &packed);
    add_bytes(array, (ac_bytes){packed.data, packed.size});
    ac_buffer_free(&packed);
}

static void add_cell(ac_pg_array *array, ac_column_kind column, const ac_item *item) {
    const ac_event *event = item->event;
    /* clang-format off */
    switch (column) {
    case AC_COLUMN_END:            break;
    case AC_COLUMN_ID:             add_text(array, event->id); break;
    case AC_COLUMN_SCOPE:          add_number(array, AC_PG_INT8, item->scope); break;
    case AC_COLUMN_POSITION:       add_number(array, AC_PG_INT4, item->position); break;
    case AC_COLUMN_OFFSET:         add_number(array, AC_PG_INT8, event->offset); break;
    case AC_COLUMN_ATTEMPTS:       add_number(array, AC_PG_INT4, item->attempts); break;
    case AC_COLUMN_THIS_ATTEMPT:   add_number(array, AC_PG_INT4, item->attempts + 1); break;
    case AC_COLUMN_INTERRUPTIONS:  add_number(array, AC_PG_INT4, item->interruptions); break;
    case AC_COLUMN_FATE:           add_text(array, fate_names[item->fate]); break;
    case AC_COLUMN_DELAY:          add_number(array, AC_PG_INT8, item->delay_ms); break;
    case AC_COLUMN_REASON:         add_text(array, item->attempt.reason); break;
    case AC_COLUMN_REPLAY:         add_text(array, event->replay); break;
    case AC_COLUMN_TYPE:           add_text(array, event->type); break;
    case AC_COLUMN_SUBJECT:        add_text(array, event->subject); break;
    case AC_COLUMN_TIMESTAMP:      add_number(array, AC_PG_INT8, event->timestamp_ms); break;
    case AC_COLUMN_TIMESTAMP_TYPE: add_number(array, AC_PG_INT4, event->timestamp_type); break;
    case AC_COLUMN_KEY:            add_bytes(array, event->key); break;
    case AC_COLUMN_PAYLOAD:        add_bytes(array, event->payload); break;
    case AC_COLUMN_HEADERS:        add_headers(array, event); break;
    }
    /* clang-format on */
}

bool ac_columns_queue(PGconn *conn, const ac_pg_statement *statement, const ac_column_kind *columns,
                      const ac_items *items, bool (*wanted)(const ac_item *)) {
    ac_pg_array arrays[MAX_PARAMETERS] = {0};
    for (size_t i = 0; i < items->count; i++)
        if (!wanted || wanted(items->at[i]))
            for (size_t column = 0; columns[column]; column++)
                add_cell(&arrays[column], columns[column], items->at[i]);
    if (!arrays[0].count)
        return false;
    ac_pg_value values[MAX_PARAMETERS];
    ac_pg_statement whole = *statement;
    whole.values = memcpy(values, statement->values, statement->count * sizeof *values);
    for (size_t column = 0; columns[column]; column++)
        values[whole.count++] = AC_PG_BYTES(ac_pg_array_bytes(&arrays[column]));
    ac_pg_queue(conn, &whole);
    for (size_t column = 0; columns[column]; column++)
        ac_buffer_free(&arrays[column].buffer);
    return true;
}

ac_event *ac_columns_read_event(const PGresult *rows, int row) {
    ac_event record = {.topic = ac_pg_text(rows, row, 0),
                       .partition = (int32_t)ac_pg_int(rows, row, 1),
                       .offset = ac_pg_int(rows, row, 2),
                       .timestamp_ms = ac_pg_int(rows, row, 3),
                       .timestamp_type = (rd_kafka_timestamp_type_t)ac_pg_int(rows, row, 4),
                       .key = ac_pg_bytes(rows, row, 5),
                       .payload = ac_pg_bytes(rows, row, 6)};
    return ac_event_unpack(&record, ac_pg_bytes(rows, row, 7));
}
