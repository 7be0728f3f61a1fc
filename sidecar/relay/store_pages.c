/* Looking for work, and reading batches. */
#include <stdlib.h>

#include "base/clock.h"
#include "pg/value.h"
#include "relay/store_state.h"

enum { PAGE_MAX_BYTES = 2 << 20, BATCH_PAGES = 16, FLOOR_INTERVAL_MS = 100 };

/* The columns of read_page(). */
enum { INDEX, N, BYTES, TIME, ID, TOPIC, TYPE, SUBJECT, CONTENT_TYPE, HEADERS, KEY, PAYLOAD };

void page_clear(page *self) {
    PQclear(self->rows);
    free(self->events);
    *self = (page){0};
}

void store_drop_floor(store *self) {
    free(self->floor.holders);
    self->floor.holders = NULL;
    self->floor.position = self->floor.candidate = -INT64_MAX;
    self->floor.settled = false;
}

ac_status store_raise_floor(store *self, int64_t *floor, ac_error *error) {
    if (!self->floor.settled && ac_now_ms() - self->floor.checked_ms >= FLOOR_INTERVAL_MS) {
        PGresult *rows;
        AC_TRY(store_call(self,
                          STORE_PLANNED(self, PLAN_RAISE_FLOOR, AC_PG_INT(self->floor.position),
                                        AC_PG_INT(self->floor.candidate), AC_PG_TEXT(self->floor.holders)),
                          &rows, error));
        store_drop_floor(self);
        self->floor.position = ac_pg_int(rows, 0, 0);
        self->floor.candidate = ac_pg_int(rows, 0, 1);
        self->floor.holders = ac_strdup(ac_pg_text(rows, 0, 2));
        self->floor.settled = self->floor.position == self->floor.candidate;
        self->floor.checked_ms = ac_now_ms();
        PQclear(rows);
    }
    *floor = self->floor.position;
    return AC_OK;
}

/* A settled floor stays so until someone takes a position, which is the cheapest question there is. */
static ac_status watch_position(store *self, bool *work, ac_error *error) {
    PGresult *rows;
    AC_TRY(ac_pg_run(self->conn, store_planned(self, PLAN_POSITION, AC_PG_PLAIN(NULL)),
                     store_deadline_ms(self), &rows, error));
    *work = ac_pg_int(rows, 0, 0) != self->floor.position;
    self->floor.settled = !*work;
    PQclear(rows);
    return AC_OK;
}

ac_status store_has_work(store *self, const position *after, bool *work, ac_error *error) {
    if (self->floor.settled && ac_left_ms(self->idle_until_ms))
        return watch_position(self, work, error);
    PGresult *rows;
    AC_TRY(ac_pg_run(
        self->conn,
        STORE_PLANNED(self, PLAN_IDLE_MS, AC_PG_INT(after->last.batch), AC_PG_INT(self->floor.position)),
        store_deadline_ms(self), &rows, error));
    int64_t idle_ms = after->last.index ? 0 : ac_pg_int(rows, 0, 0);
    self->idle_until_ms = ac_now_ms() + idle_ms;
    *work = !idle_ms;
    PQclear(rows);
    return AC_OK;
}

void store_request_page(store *self, const position *after, const position *published, int max_rows) {
    bool inside = after->last.index != 0;
    /* Each batch costs a flush, so one of large events spans several pages. With a row to spare, one of small
     * single events is seen to end within its first. */
    int max_txns = inside || !max_rows ? 0 : AC_MIN(BATCH_PAGES * max_rows, MAX_PAGE_ROWS) - 1;
    self->request.after = *after;
    self->request.max_rows = max_rows;
    store_queue_seal(self, after, published, max_txns);
    ac_pg_queue_transaction(self->conn,
                            store_planned(self, PLAN_READ_PAGE,
                                          AC_PG_BINARY_SQL(NULL, AC_PG_INT(after->last.batch + !inside),
                                                           AC_PG_INT(inside ? after->last.index : 1),
                                                           AC_PG_INT(inside ? after->last.n : 0),
                                                           AC_PG_INT(max_rows), AC_PG_INT(PAGE_MAX_BYTES))));
    ac_pg_sync(self->conn);
}

static outbox_event decode_event(const PGresult *rows, int row, int64_t batch, int64_t first_index) {
    return (outbox_event){
        .ref = {batch, first_index + ac_pg_int(rows, row, INDEX) - 1, ac_pg_int(rows, row, N)},
        .time_us = ac_pg_wall_us(rows, row, TIME),
        .topic = ac_pg_text(rows, row, TOPIC),
        .id = ac_pg_bytes(rows, row, ID),
        .type = ac_pg_bytes(rows, row, TYPE),
        .subject = ac_pg_bytes(rows, row, SUBJECT),
        .content_type = ac_pg_bytes(rows, row, CONTENT_TYPE),
        .headers = ac_pg_elements(ac_pg_bytes(rows, row, HEADERS)),
        .key = ac_pg_bytes(rows, row, KEY),
        .payload = ac_pg_bytes(rows, row, PAYLOAD)};
}

static ac_status decode_page(store *self, const PGresult *sealed, page *into, ac_error *error) {
    into->end = self->request.after;
    event_ref *last = &into->end.last;
    if (!last->index) {
        store_note_seal(self, sealed);
        if (!PQntuples(sealed))
            return AC_OK;
        into->end = self->sealed.end;
        last->index = 1;
    }
    into->found = true;
    int count = PQntuples(into->rows);
    into->events = ac_realloc(NULL, count, sizeof *into->events);
    int64_t first_index = last->index;
    for (int row = 0; row < count; row++) {
        outbox_event *event = &into->events[into->count++];
        *event = decode_event(into->rows, row, last->batch, first_index);
        if (event->ref.index < last->index || (event->ref.index == last->index && event->ref.n <= last->n))
            return ac_fail(error, AC_FATAL, "PostgreSQL returned a batch out of order");
        *last = event->ref;
    }
    into->bytes = count ? ac_pg_int(into->rows, count - 1, BYTES) : 0;
    bool inside = count >= self->request.max_rows || into->bytes >= PAGE_MAX_BYTES;
    /* After a batch of several pages, more has probably gathered. */
    into->more = inside || self->request.after.last.index || self->sealed.full;
    into->retry_due = !inside && self->sealed.retry_due;
    if (!inside)
        *last = (event_ref){.batch = last->batch};
    return AC_OK;
}

static ac_status park_held_events(store *self, const page *read, ac_error *error) {
    ac_pg_array indexes = {.type = AC_PG_INT8};
    ac_pg_array numbers = {.type = AC_PG_INT8};
    for (size_t i = 0; i < read->count; i++) {
        if (read->events[i].topic)
            continue;
        ac_pg_array_add_int(&indexes, read->events[i].ref.index);
        ac_pg_array_add_int(&numbers, read->events[i].ref.n);
    }
    ac_status status = AC_OK;
    if (indexes.count)
        status =
            store_call(self,
                       AC_PG_SQL("select aftercommit.park($1, $2, $3, $4, $5)", STORE_TERM(self),
                                 AC_PG_INT(read->end.last.batch), AC_PG_BYTES(ac_pg_array_bytes(&indexes)),
                                 AC_PG_BYTES(ac_pg_array_bytes(&numbers))),
                       NULL, error);
    ac_buffer_free(&indexes.buffer);
    ac_buffer_free(&numbers.buffer);
    return status;
}

ac_status store_receive_page(store *self, page *received, ac_error *error) {
    int64_t deadline_ms = store_deadline_ms(self);
    PGresult *sealed;
    PGresult *rows = NULL;
    ac_status status = ac_pg_next_transaction(self->conn, deadline_ms, &sealed, error);
    if (status == AC_OK)
        status = ac_pg_next_transaction(self->conn, deadline_ms, &rows, error);
    ac_pg_finish(self->conn, deadline_ms);
    *received = (page){.rows = rows};
    if (status == AC_OK)
        status = store_check_durable(self, error);
    if (status == AC_OK && self->request.max_rows)
        status = decode_page(self, sealed, received, error);
    PQclear(sealed);
    if (status == AC_OK)
        status = park_held_events(self, received, error);
    self->floor.settled &= !received->found;
    if (status == AC_OK)
        return AC_OK;
    page_clear(received);
    return ac_wrap(error, "could not read the outbox");
}
