/* The connection, the lease, and what recovery reads and writes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "outbox/schema.h"
#include "pg/connect.h"
#include "pg/value.h"
#include "relay/store_state.h"

static const char *const stop_names[] = {
    [STOP_CLONE] = "clone", [STOP_CLUSTER] = "cluster", [STOP_CURSOR] = "cursor"};

store *store_new(const sidecar *owner, const char *sidecar_id) {
    store *self = ac_alloc(1, sizeof *self);
    *self = (store){.owner = owner, .sidecar_id = sidecar_id};
    store_drop_floor(self);
    return self;
}

void store_free(store *self) {
    if (!self)
        return;
    store_forget_seals(self);
    PQfinish(self->conn);
    free(self->floor.holders);
    free(self);
}

int64_t store_deadline_ms(const store *self) {
    return ac_now_ms() + self->owner->settings->relay_timeout_ms;
}

static void on_notice(void *context, const PGresult *notice) {
    const char *origin = PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION);
    if (origin && strcmp(origin, "SyncRepWaitForLSN") == 0)
        ((store *)context)->wait_cancelled = true;
}

ac_status store_check_durable(store *self, ac_error *error) {
    if (!self->wait_cancelled)
        return AC_OK;
    self->wait_cancelled = false;
    return ac_fail(error, AC_RETRY, "the wait for a synchronous standby was cancelled");
}

static ac_status reconnect(store *self, ac_error *error) {
    if (ac_pg_is_usable(self->conn))
        return AC_OK;
    self->prepared = false;
    AC_TRY(ac_pg_reconnect(&self->owner->database, AC_PG_PRIMARY, "aftercommit relay", &self->conn, error));
    PQsetNoticeReceiver(self->conn, on_notice, self);
    return AC_OK;
}

ac_status store_call(store *self, const ac_pg_statement *statement, PGresult **rows, ac_error *error) {
    ac_status status = ac_pg_transact(self->conn, statement, store_deadline_ms(self), rows, error);
    if (status == AC_OK && (status = store_check_durable(self, error)) != AC_OK && rows)
        PQclear(*rows);
    return status;
}

void store_copy_text(const PGresult *rows, int column, char *text, size_t size) {
    (void)snprintf(text, size, "%s", PQgetvalue(rows, 0, column));
}

ac_status store_read_state(store *self, outbox_state *state, ac_error *error) {
    PGresult *rows;
    store_forget_seals(self);
    AC_TRY(reconnect(self, error));
    AC_TRY(ac_pg_run(self->conn,
                     AC_PG_SQL("select * from aftercommit.relay_state($1, $2)", AC_PG_TEXT(self->sidecar_id),
                               AC_PG_INT(schema_outbox_version())),
                     store_deadline_ms(self), &rows, error));
    *state = (outbox_state){.resumed = ac_pg_bool(rows, 0, 3),
                            .done = {.last.batch = ac_pg_int(rows, 0, 6), .total = ac_pg_int(rows, 0, 8)},
                            .oldest_batch = ac_pg_int(rows, 0, 9),
                            .term = ac_pg_int(rows, 0, 10),
                            .beat = ac_pg_int(rows, 0, 11),
                            .lease_ms = ac_pg_int(rows, 0, 12),
                            .lease_is_free = ac_pg_bool(rows, 0, 13)};
    store_copy_text(rows, 0, state->id, sizeof state->id);
    store_copy_text(rows, 1, state->cluster_id, sizeof state->cluster_id);
    store_copy_text(rows, 2, state->cursor_topic, sizeof state->cursor_topic);
    store_copy_text(rows, 5, state->stop_reason, sizeof state->stop_reason);
    store_copy_text(rows, 7, state->done.batch_id, sizeof state->done.batch_id);
    store_copy_text(rows, 14, state->original_topic, sizeof state->original_topic);
    store_copy_text(rows, 15, state->original_transactional_id, sizeof state->original_transactional_id);
    for (stop_kind kind = STOP_CLONE; kind <= STOP_CURSOR; kind++)
        if (strcmp(PQgetvalue(rows, 0, 4), stop_names[kind]) == 0)
            state->stop = kind;
    PQclear(rows);
    return AC_OK;
}

ac_status store_take_lease(store *self, const outbox_state *seen, term *granted, ac_error *error) {
    PGresult *rows;
    *granted = (term){0};
    if (store_call(self,
                   AC_PG_SQL("select * from aftercommit.take_lease($1, $2, $3, $4)", AC_PG_INT(seen->term),
                             AC_PG_INT(seen->beat), AC_PG_TEXT(self->sidecar_id),
                             AC_PG_INT(self->owner->settings->lease_ms)),
                   &rows, error) != AC_OK)
        return ac_wrap(error, "could not take the lease");
    if (PQntuples(rows)) {
        granted->no = ac_pg_int(rows, 0, 0);
        store_copy_text(rows, 1, granted->id, sizeof granted->id);
    }
    PQclear(rows);
    self->current = *granted;
    store_drop_floor(self);
    return granted->no ? store_prepare(self, error) : AC_OK;
}

ac_status store_check_lease(store *self, ac_error *error) {
    return store_call(self, AC_PG_SQL("select aftercommit.hold_lease($1, $2)", STORE_TERM(self)), NULL,
                      error);
}

void store_end_lease(store *self) {
    ac_error error;
    if (self->current.no && ac_pg_is_usable(self->conn) &&
        store_call(
            self,
            AC_PG_SQL("update aftercommit.term set ended = true where no = $1 and id = $2", STORE_TERM(self)),
            NULL, &error) != AC_OK)
        ac_log_error(AC_LOG_DEBUG, &error);
    self->current = (term){0};
}

ac_status store_trace_cursor(store *self, const cursor *mark, cursor_trace *trace, ac_error *error) {
    PGresult *rows;
    AC_TRY(store_call(
        self,
        AC_PG_SQL("select * from aftercommit.trace($1, $2, $3, $4, $5, $6, $7)", AC_PG_TEXT(mark->term_id),
                  AC_PG_INT(mark->beat), AC_PG_INT(mark->at.last.batch), AC_PG_TEXT(mark->at.batch_id),
                  AC_PG_INT(mark->at.last.index), AC_PG_INT(mark->at.last.n), AC_PG_INT(mark->at.total)),
        &rows, error));
    *trace = (cursor_trace){.term = ac_pg_bool(rows, 0, 0), .batch = ac_pg_bool(rows, 0, 1)};
    PQclear(rows);
    return AC_OK;
}

ac_status store_stop(store *self, stop_kind kind, const char *reason, ac_error *error) {
    return store_call(self,
                      AC_PG_SQL("select aftercommit.stop($1, $2, $3, $4)", STORE_TERM(self),
                                AC_PG_TEXT(stop_names[kind]), AC_PG_TEXT(reason)),
                      NULL, error);
}

ac_status store_bind(store *self, const kafka_names *names, ac_error *error) {
    return store_call(self,
                      AC_PG_SQL("select aftercommit.bind($1, $2, $3, $4, $5)", STORE_TERM(self),
                                AC_PG_TEXT(names->cluster_id), AC_PG_TEXT(names->cursor_topic),
                                AC_PG_TEXT(names->transactional_id)),
                      NULL, error);
}

ac_status store_skip_batches(store *self, int64_t lost, ac_error *error) {
    return store_call(
        self, AC_PG_SQL("select aftercommit.skip_batches($1, $2, $3)", STORE_TERM(self), AC_PG_INT(lost)),
        NULL, error);
}

ac_status store_report(store *self, const char *kind, const char *subject, const char *message,
                       ac_error *error) {
    ac_log(AC_LOG_WARNING, "%s", message);
    return store_call(self,
                      AC_PG_SQL("select aftercommit.report($1, $2, $3)", AC_PG_TEXT(kind),
                                AC_PG_TEXT(subject), AC_PG_TEXT(message)),
                      NULL, error);
}

ac_status store_note_topic(store *self, const char *topic, int partitions, int *before, ac_error *error) {
    PGresult *rows;
    AC_TRY(store_call(
        self, AC_PG_SQL("select aftercommit.note_topic($1, $2)", AC_PG_TEXT(topic), AC_PG_INT(partitions)),
        &rows, error));
    *before = (int)ac_pg_int(rows, 0, 0);
    PQclear(rows);
    return AC_OK;
}

ac_status store_hold(store *self, const hold *holds, size_t count, ac_error *error) {
    enum { BATCH, INDEX, N, WHOLE, REASON, COLUMNS };
    ac_pg_array columns[COLUMNS] = {{.type = AC_PG_INT8},
                                    {.type = AC_PG_INT8},
                                    {.type = AC_PG_INT8},
                                    {.type = AC_PG_INT4},
                                    {.type = AC_PG_TEXT_TYPE}};
    for (const hold *each = holds; each < holds + count; each++) {
        ac_pg_array_add_int(&columns[BATCH], each->event.batch);
        ac_pg_array_add_int(&columns[INDEX], each->event.index);
        ac_pg_array_add_int(&columns[N], each->event.n);
        ac_pg_array_add_int(&columns[WHOLE], each->whole_topic);
        ac_pg_array_add(&columns[REASON], ac_text_bytes(each->reason));
    }
    ac_pg_value values[2 + COLUMNS] = {STORE_TERM(self)};
    for (int i = 0; i < COLUMNS; i++)
        values[2 + i] = AC_PG_BYTES(ac_pg_array_bytes(&columns[i]));
    ac_pg_statement statement = {.sql = "select aftercommit.hold_events($1, $2, $3, $4, $5, $6, $7)",
                                 .values = values,
                                 .count = AC_COUNT(values)};
    ac_status status = store_call(self, &statement, NULL, error);
    for (int i = 0; i < COLUMNS; i++)
        ac_buffer_free(&columns[i].buffer);
    return status;
}
