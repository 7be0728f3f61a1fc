/* Sealing batches. Under a backlog a second connection seals the next while the first reads. That only saves
 * time: the first would seal the batch itself, and commits durably before it reads one. So its failures are
 * passed over. */
#include "pg/connect.h"
#include "pg/value.h"
#include "relay/store_state.h"

static void queue_advance(const store *self, PGconn *conn, const position *after, const position *published,
                          int max_txns) {
    ac_pg_statement *advance = STORE_PLANNED(
        self, PLAN_ADVANCE, STORE_TERM(self), AC_PG_INT(after->last.batch), AC_PG_TEXT(after->batch_id),
        AC_PG_INT(published->last.index ? 0 : published->last.batch), AC_PG_INT(published->total),
        AC_PG_INT(self->floor.position), AC_PG_INT(max_txns));
    if (conn != self->conn)
        advance->name = NULL;
    ac_pg_queue_transaction(conn, advance);
}

static sealed_batch decode(const PGresult *rows) {
    sealed_batch batch = {.end.last.batch = ac_pg_int(rows, 0, 0),
                          .full = ac_pg_bool(rows, 0, 2),
                          .retry_due = ac_pg_bool(rows, 0, 3)};
    store_copy_text(rows, 1, batch.end.batch_id, sizeof batch.end.batch_id);
    return batch;
}

static void start_ahead(store *self, const position *after, int max_txns) {
    ac_error ignored;
    self->ahead.failed =
        self->ahead.failed || ac_pg_reconnect(&self->owner->database, AC_PG_PRIMARY, "aftercommit sealer",
                                              &self->ahead.conn, &ignored) != AC_OK;
    if (self->ahead.failed)
        return;
    queue_advance(self, self->ahead.conn, after, &(position){0}, max_txns);
    ac_pg_sync(self->ahead.conn);
}

static void finish_ahead(store *self) {
    PGconn *conn = self->ahead.conn;
    if (!conn || PQpipelineStatus(conn) == PQ_PIPELINE_OFF || self->ahead.failed)
        return;
    int64_t deadline_ms = store_deadline_ms(self);
    PGresult *rows;
    ac_error ignored;
    self->ahead.failed = ac_pg_next_transaction(conn, deadline_ms, &rows, &ignored) != AC_OK;
    ac_pg_finish(conn, deadline_ms);
    if (PQntuples(rows))
        self->ahead.batch = decode(rows);
    PQclear(rows);
}

static void close_ahead(store *self) {
    PQfinish(self->ahead.conn);
    self->ahead.conn = NULL;
}

void store_forget_seals(store *self) {
    close_ahead(self);
    self->ahead.failed = false;
    self->ahead.batch = self->sealed = (sealed_batch){0};
}

void store_queue_seal(store *self, const position *after, const position *published, int max_txns) {
    const sealed_batch *ahead = &self->ahead.batch;
    bool backlog = self->sealed.full && !self->sealed.retry_due;
    if (max_txns) {
        finish_ahead(self);
        if (backlog && ahead->end.last.batch <= after->last.batch) {
            start_ahead(self, after, max_txns);
            finish_ahead(self);
        }
        if (!backlog || self->ahead.failed)
            close_ahead(self);
        else if (ahead->full && ahead->end.last.batch == after->last.batch + 1)
            start_ahead(self, &ahead->end, max_txns);
    }
    queue_advance(self, self->conn, after, published, max_txns);
}

void store_note_seal(store *self, const PGresult *rows) {
    self->sealed = PQntuples(rows) ? decode(rows) : (sealed_batch){0};
    if (self->sealed.end.last.batch == self->ahead.batch.end.last.batch)
        self->sealed.full = self->ahead.batch.full;
}
