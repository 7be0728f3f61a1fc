/* Running SQL with a deadline. A connection whose deadline passes, or whose server has become read-only, is
 * abandoned (see pg/connect.h). Only ac_pg_prepare() leaves session state, so the rest works through
 * PgBouncer. */
#pragma once

#include <libpq-fe.h>

#include "base/error.h"

/* A parameter. Null `data` is SQL's NULL. */
typedef struct {
    enum { AC_PG_AS_TEXT, AC_PG_AS_BINARY, AC_PG_AS_NUMBER } form;
    ac_bytes bytes; /* Text ends at its NUL and needs no size. */
    int64_t number;
} ac_pg_value;

#define AC_PG_TEXT(text) ((ac_pg_value){.form = AC_PG_AS_TEXT, .bytes = {.data = (text)}})
#define AC_PG_BOOL(flag) AC_PG_TEXT((flag) ? "t" : "f")
#define AC_PG_INT(value) ((ac_pg_value){.form = AC_PG_AS_NUMBER, .number = (value)})
/* For bytea, and for anything else in PostgreSQL's binary format. Takes an ac_bytes. */
#define AC_PG_BYTES(...) ((ac_pg_value){.form = AC_PG_AS_BINARY, .bytes = (__VA_ARGS__)})

typedef struct {
    const char *sql;
    const ac_pg_value *values;
    size_t count;
    bool binary_rows;
    const char *name; /* If set, it runs as prepared by ac_pg_prepare(). */
} ac_pg_statement;

/* AC_PG_SQL("select $1", AC_PG_INT(1)) is a pointer to a statement that lives as long as the enclosing block.
 */
#define AC_PG_SQL(sql, ...) AC_PG_STATEMENT(false, sql, __VA_ARGS__)
#define AC_PG_BINARY_SQL(sql, ...) AC_PG_STATEMENT(true, sql, __VA_ARGS__)
#define AC_PG_PLAIN(text) (&(ac_pg_statement){.sql = (text)})
#define AC_PG_STATEMENT(binary, sql, ...)                                                                    \
    (&(ac_pg_statement){sql, (ac_pg_value[]){__VA_ARGS__},                                                   \
                        sizeof((ac_pg_value[]){__VA_ARGS__}) / sizeof(ac_pg_value), binary, NULL})

/* Turns a failed result into an error. */
AC_MUST_USE ac_status ac_pg_check(PGconn *conn, const PGresult *result, ac_error *error);

/* In all of these `rows` may be NULL. Otherwise it is set, to NULL on failure, and the caller PQclear()s it.
 */

/* One statement, inside the connection's transaction if it has one. */
AC_MUST_USE ac_status ac_pg_run(PGconn *conn, const ac_pg_statement *statement, int64_t deadline_ms,
                                PGresult **rows, ac_error *error);
/* Several statements in one string, without parameters. Only for the project's own SQL. */
AC_MUST_USE ac_status ac_pg_script(PGconn *conn, const char *sql, int64_t deadline_ms, ac_error *error);
/* One statement in a READ COMMITTED transaction of its own, whatever the server's default, in one round trip.
 */
AC_MUST_USE ac_status ac_pg_transact(PGconn *conn, const ac_pg_statement *statement, int64_t deadline_ms,
                                     PGresult **rows, ac_error *error);

/* Whether no pooler is in between, so that the session's state lasts. */
AC_MUST_USE ac_status ac_pg_is_direct(PGconn *conn, int64_t deadline_ms, bool *direct, ac_error *error);
AC_MUST_USE ac_status ac_pg_prepare(PGconn *conn, const char *name, const char *sql, int64_t deadline_ms,
                                    ac_error *error);

/* A pipeline: queue statements, sync, take results in order, then finish. A failure to queue shows in the
 * results. After a failed statement, those up to the next sync fail too. */
void ac_pg_queue(PGconn *conn, const ac_pg_statement *statement);
/* Ends a group of queued statements and starts sending them. */
void ac_pg_sync(PGconn *conn);
AC_MUST_USE ac_status ac_pg_next(PGconn *conn, int64_t deadline_ms, PGresult **rows, ac_error *error);
/* Drops the results not taken and leaves pipeline mode. Call it on every path. */
void ac_pg_finish(PGconn *conn, int64_t deadline_ms);

/* The two halves of ac_pg_transact(), for a pipeline of several transactions. */
void ac_pg_queue_transaction(PGconn *conn, const ac_pg_statement *statement);
AC_MUST_USE ac_status ac_pg_next_transaction(PGconn *conn, int64_t deadline_ms, PGresult **rows,
                                             ac_error *error);
