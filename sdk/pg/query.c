#include "pg/query.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "pg/connect.h"
#include "pg/value.h"

static ac_status fail_connection(PGconn *conn, const char *cause, ac_error *error) {
    ac_fail(error, AC_RETRY, "lost the connection to PostgreSQL: %.*s", (int)strcspn(cause, "\n"), cause);
    ac_pg_abandon(conn);
    return AC_RETRY;
}

static ac_status status_of(const char *sqlstate) {
    /* Connection, rollback, resources, operator action, system error, read-only server, lock timeout. */
    static const char *const passing[] = {"08", "40", "53", "57", "58", "25006", "25P03", "55P03"};
    for (size_t i = 0; i < AC_COUNT(passing); i++)
        if (strncmp(sqlstate, passing[i], strlen(passing[i])) == 0)
            return AC_RETRY;
    return AC_REJECT;
}

static void copy_field(const PGresult *result, int field, char *text, size_t size) {
    const char *value = PQresultErrorField(result, field);
    (void)snprintf(text, size, "%s", value ? value : "");
    ac_utf8_mend(text, strlen(text));
}

/* The error's detail is left out, because it quotes rows. */
ac_status ac_pg_check(PGconn *conn, const PGresult *result, ac_error *error) {
    switch (PQresultStatus(result)) {
    case PGRES_COMMAND_OK:
    case PGRES_TUPLES_OK:
    case PGRES_SINGLE_TUPLE:
    case PGRES_EMPTY_QUERY:
        return AC_OK;
    case PGRES_PIPELINE_ABORTED:
        return ac_fail(error, AC_REJECT, "not run, because an earlier statement failed");
    default:
        break;
    }
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (!sqlstate)
        return fail_connection(conn, PQerrorMessage(conn), error);
    ac_fail(error, status_of(sqlstate), "%s", PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    copy_field(result, PG_DIAG_SQLSTATE, error->sqlstate, sizeof error->sqlstate);
    copy_field(result, PG_DIAG_CONSTRAINT_NAME, error->constraint, sizeof error->constraint);
    copy_field(result, PG_DIAG_MESSAGE_HINT, error->hint, sizeof error->hint);
    if (strcmp(sqlstate, "25006") == 0)
        ac_pg_abandon(conn);
    return error->status;
}

/* PQgetResult() with a deadline. */
static ac_status receive(PGconn *conn, int64_t deadline_ms, PGresult **result, ac_error *error) {
    *result = NULL;
    while (PQisBusy(conn)) {
        int unsent = PQflush(conn);
        if (unsent > 0 && !PQisBusy(conn))
            break; /* Flushing also reads. */
        struct pollfd socket = {.fd = PQsocket(conn), .events = unsent > 0 ? POLLIN | POLLOUT : POLLIN};
        int ready = unsent < 0 ? 1 : poll(&socket, 1, ac_left_ms(deadline_ms));
        if (ready == 0)
            return fail_connection(conn, "no answer before the deadline", error);
        if (ready < 0 && errno != EINTR)
            return fail_connection(conn, strerror(errno), error);
        if (!PQconsumeInput(conn) || unsent < 0)
            return fail_connection(conn, PQerrorMessage(conn), error);
    }
    *result = PQgetResult(conn);
    return AC_OK;
}

/* Takes the results of one query. The first failure counts, or else the last result. */
static ac_status take_results(PGconn *conn, int64_t deadline_ms, PGresult **rows, ac_error *error) {
    PGresult *last = NULL;
    ac_status status = AC_OK;
    for (;;) {
        PGresult *result;
        ac_error later;
        ac_status received = receive(conn, deadline_ms, &result, status == AC_OK ? error : &later);
        status = status == AC_OK ? received : status;
        if (!result)
            break;
        ExecStatusType kind = PQresultStatus(result);
        if (status != AC_OK || kind == PGRES_PIPELINE_SYNC) {
            PQclear(result);
            continue;
        }
        PQclear(last);
        last = result;
        if (kind == PGRES_COPY_IN || kind == PGRES_COPY_OUT || kind == PGRES_COPY_BOTH) {
            ac_pg_abandon(conn);
            status = ac_fail(error, AC_REJECT, "COPY to or from the client is not supported");
            break;
        }
        status = ac_pg_check(conn, result, error);
    }
    if (status == AC_OK && !last)
        status = fail_connection(conn, PQerrorMessage(conn), error);
    if (rows)
        *rows = status == AC_OK ? last : NULL;
    if (!rows || status != AC_OK)
        PQclear(last);
    return status;
}

static bool send_statement(PGconn *conn, const ac_pg_statement *statement) {
    enum { DIGITS = 24 };
    size_t count = statement->count;
    const char **values = ac_alloc(count, sizeof(char *) + 2 * sizeof(int) + DIGITS);
    int *sizes = (int *)(values + count);
    int *formats = sizes + count;
    char *digits = (char *)(formats + count);
    for (size_t i = 0; i < count; i++, digits += DIGITS) {
        const ac_pg_value *value = &statement->values[i];
        if (value->form == AC_PG_AS_NUMBER)
            (void)snprintf(digits, DIGITS, "%" PRId64, value->number);
        values[i] = value->form == AC_PG_AS_NUMBER ? digits : value->bytes.data;
        sizes[i] = (int)value->bytes.size;
        formats[i] = value->form == AC_PG_AS_BINARY;
    }
    int binary = statement->binary_rows;
    int sent =
        statement->name
            ? PQsendQueryPrepared(conn, statement->name, (int)count, values, sizes, formats, binary)
            : PQsendQueryParams(conn, statement->sql, (int)count, NULL, values, sizes, formats, binary);
    free((void *)values);
    return sent;
}

ac_status ac_pg_run(PGconn *conn, const ac_pg_statement *statement, int64_t deadline_ms, PGresult **rows,
                    ac_error *error) {
    if (rows)
        *rows = NULL;
    if (!send_statement(conn, statement))
        return fail_connection(conn, PQerrorMessage(conn), error);
    return take_results(conn, deadline_ms, rows, error);
}

ac_status ac_pg_script(PGconn *conn, const char *sql, int64_t deadline_ms, ac_error *error) {
    if (!PQsendQuery(conn, sql))
        return fail_connection(conn, PQerrorMessage(conn), error);
    return take_results(conn, deadline_ms, NULL, error);
}

ac_status ac_pg_transact(PGconn *conn, const ac_pg_statement *statement, int64_t deadline_ms, PGresult **rows,
                         ac_error *error) {
    ac_pg_queue_transaction(conn, statement);
    ac_pg_sync(conn);
    ac_status status = ac_pg_next_transaction(conn, deadline_ms, rows, error);
    ac_pg_finish(conn, deadline_ms);
    ac_error ignored;
    if (PQtransactionStatus(conn) == PQTRANS_INERROR && ac_pg_script(conn, "rollback", deadline_ms, &ignored))
        ac_pg_abandon(conn);
    return status;
}

ac_status ac_pg_is_direct(PGconn *conn, int64_t deadline_ms, bool *direct, ac_error *error) {
    PGresult *rows;
    AC_TRY(ac_pg_run(conn, AC_PG_PLAIN("select pg_backend_pid()"), deadline_ms, &rows, error));
    /* A pooler makes up the process id that it gives its client. */
    *direct = ac_pg_int(rows, 0, 0) == PQbackendPID(conn);
    PQclear(rows);
    return AC_OK;
}

ac_status ac_pg_prepare(PGconn *conn, const char *name, const char *sql, int64_t deadline_ms,
                        ac_error *error) {
    if (!PQsendPrepare(conn, name, sql, 0, NULL))
        return fail_connection(conn, PQerrorMessage(conn), error);
    return take_results(conn, deadline_ms, NULL, error);
}

void ac_pg_queue(PGconn *conn, const ac_pg_statement *statement) {
    /* Were the rest sent without this statement, a transaction could commit in part. */
    if (!PQenterPipelineMode(conn) || !send_statement(conn, statement))
        ac_pg_abandon(conn);
}

void ac_pg_sync(PGconn *conn) {
    if (!PQpipelineSync(conn))
        ac_pg_abandon(conn);
}

ac_status ac_pg_next(PGconn *conn, int64_t deadline_ms, PGresult **rows, ac_error *error) {
    return take_results(conn, deadline_ms, rows, error);
}

void ac_pg_finish(PGconn *conn, int64_t deadline_ms) {
    /* Two ends of query in a row mean that nothing more will come. */
    for (int ends = 0; !PQexitPipelineMode(conn);) {
        PGresult *result;
        ac_error ignored;
        if (receive(conn, deadline_ms, &result, &ignored) != AC_OK)
            return;
        ExecStatusType kind = PQresultStatus(result);
        ends = result ? 0 : ends + 1;
        PQclear(result);
        if (ends == 2 || kind == PGRES_COPY_IN || kind == PGRES_COPY_OUT || kind == PGRES_COPY_BOTH ||
            PQstatus(conn) != CONNECTION_OK) {
            ac_pg_abandon(conn);
            return;
        }
    }
}

void ac_pg_queue_transaction(PGconn *conn, const ac_pg_statement *statement) {
    ac_pg_queue(conn, AC_PG_PLAIN("begin isolation level read committed"));
    ac_pg_queue(conn, statement);
    ac_pg_queue(conn, AC_PG_PLAIN("commit"));
}

ac_status ac_pg_next_transaction(PGconn *conn, int64_t deadline_ms, PGresult **rows, ac_error *error) {
    PGresult *result = NULL;
    ac_status status = ac_pg_next(conn, deadline_ms, NULL, error);
    if (status == AC_OK)
        status = ac_pg_next(conn, deadline_ms, &result, error);
    if (status == AC_OK)
        status = ac_pg_next(conn, deadline_ms, NULL, error);
    if (rows)
        *rows = status == AC_OK ? result : NULL;
    if (!rows || status != AC_OK)
        PQclear(result);
    return status;
}
