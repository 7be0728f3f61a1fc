/* What every operation works with. The commands and the console call the same operations; each gives its
 * answer as JSON, which the caller releases. A session belongs to one thread. */
#pragma once

#include <jansson.h>

#include "base/thread.h"
#include "config/config.h"
#include "pg/query.h"

/* Told how far a long operation is. `total` is negative if unknown; `waiting_for` may be NULL. */
typedef void session_progress(int64_t done, int64_t total, const char *waiting_for);

typedef struct {
    const config *settings;
    const char *purpose; /* Shows in pg_stat_activity. */
    int64_t timeout_ms;  /* For one statement. */
    const char *actor;   /* Who acts, for the audit. */
    bool dry_run;
    session_progress *progress; /* May be NULL. */
    ac_bell bell;               /* Closed by session_interrupt(). */
    PGconn *conn;
    int socket; /* A duplicate of the connection's, or -1; guarded by the bell's mutex. */
} session;

/* It connects at its first statement, and again after a failure. */
void session_init(session *self, const config *settings, const char *purpose, int64_t timeout_ms);
void session_close(session *self);
/* From any thread: makes the operation in hand, and all later ones, fail soon. */
void session_interrupt(session *self);

/* Runs a statement in a transaction of its own. `rows` may be NULL. */
AC_MUST_USE ac_status session_run(session *self, const ac_pg_statement *statement, PGresult **rows,
                                  ac_error *error);
/* The same for one that gives a JSON value. What `*answer` held is released, if that succeeds. */
AC_MUST_USE ac_status session_ask(session *self, const ac_pg_statement *statement, json_t **answer,
                                  ac_error *error);
/* Fails if the session is interrupted. */
AC_MUST_USE ac_status session_sleep(session *self, int64_t duration_ms, ac_error *error);
void session_report(const session *self, int64_t done, int64_t total, const char *waiting_for);
