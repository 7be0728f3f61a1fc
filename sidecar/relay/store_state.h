/* What the files that implement store.h share. */
#pragma once

#include "pg/query.h"
#include "relay/store.h"

/* What advance() says of a batch. */
typedef struct {
    position end;
    bool full;
    bool retry_due;
} sealed_batch;

struct store {
    const sidecar *owner;
    const char *sidecar_id;
    PGconn *conn;
    bool prepared; /* By store_prepare(), on this connection. */
    bool wait_cancelled;
    int64_t idle_until_ms; /* Until then, only a commit is looked for. */
    term current;
    struct {
        int64_t position;
        int64_t candidate;
        char *holders;
        int64_t checked_ms;
        bool settled; /* Nothing has been sealed that it could rise past. */
    } floor;
    sealed_batch sealed; /* The one being read. */
    struct {
        PGconn *conn;
        sealed_batch batch;
        bool failed; /* It is not tried again in this term. */
    } ahead;
    struct {
        position after;
        int max_rows;
    } request;
};

#define STORE_TERM(self) AC_PG_INT((self)->current.no), AC_PG_TEXT((self)->current.id)

int64_t store_deadline_ms(const store *self);
/* One statement in a transaction of its own. */
AC_MUST_USE ac_status store_call(store *self, const ac_pg_statement *statement, PGresult **rows,
                                 ac_error *error);
/* Fails if a commit since the last check did not wait for the synchronous standbys. */
AC_MUST_USE ac_status store_check_durable(store *self, ac_error *error);
void store_copy_text(const PGresult *rows, int column, char *text, size_t size);
void store_drop_floor(store *self);

/* Queues advance() on the store's connection. */
void store_queue_seal(store *self, const position *after, const position *published, int max_txns);
/* Takes its result into `sealed`. */
void store_note_seal(store *self, const PGresult *rows);
void store_forget_seals(store *self);

typedef enum { PLAN_POSITION, PLAN_IDLE_MS, PLAN_RAISE_FLOOR, PLAN_ADVANCE, PLAN_READ_PAGE } store_plan;

/* At the start of each term, so that none is stuck with what a migration has outdated. */
AC_MUST_USE ac_status store_prepare(store *self, ac_error *error);
/* Fills in the statement's text or name, and returns it. */
ac_pg_statement *store_planned(const store *self, store_plan plan, ac_pg_statement *statement);
#define STORE_PLANNED(self, plan, ...) store_planned(self, plan, AC_PG_SQL(NULL, __VA_ARGS__))
