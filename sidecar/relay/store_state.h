/* What the files that implement store.h share. */
#pragma once

#include "pg/query.h"
#include "relay/store.h"

struct store {
    const sidecar *owner;
    const char *sidecar_id;
    PGconn *conn;
    bool wait_cancelled;
    term current;
    struct {
        int64_t position;
        int64_t candidate;
        char *holders;
        int64_t checked_ms;
        bool settled; /* Nothing has been sealed that it could rise past. */
    } floor;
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
