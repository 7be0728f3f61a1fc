#include "rpc/pipeline.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/thread.h"
#include "pg/query.h"
#include "rpc/bounds.h"

enum {
    WATCH_MS = 50,         /* How often a waiting pipeline looks whether its caller has left. */
    CANCEL_AGAIN_MS = 500, /* A cancel request that arrives between two statements is ignored. */
    CANCEL_ATTEMPTS = 4,
    DRAIN_MS = 2000,
    LARGE_BYTES = 1 << 20, /* libpq never shrinks its buffers. */
};

static void remember(pipeline *line, const query *next) {
    if (line->queued_count == line->queued_capacity) {
        line->queued_capacity = AC_MAX(8, 2 * line->queued_capacity);
        line->queued = ac_realloc(line->queued, line->queued_capacity, sizeof *line->queued);
    }
    line->queued[line->queued_count++] = *next;
}

static bool send_query(pipeline *line, const query *next) {
    int count = (int)next->parameter_count;
    const char **values = ac_alloc(count, sizeof(char *) + 2 * sizeof(int) + sizeof(Oid));
    int *sizes = (int *)(values + count);
    int *formats = sizes + count;
    Oid *types = (Oid *)(formats + count);
    size_t total = 0;
    for (int i = 0; i < count; i++) {
        values[i] = next->parameters[i].bytes.data;
        sizes[i] = (int)next->parameters[i].bytes.size;
        formats[i] = next->parameters[i].binary;
        types[i] = next->parameters[i].type;
        total += sizes[i];
    }
    line->session->one_off |= total > 2 * LARGE_BYTES;
    PGconn *conn = line->session->conn;
    bool is_new = false;
    const char *name =
        line->use_plans ? session_plan_name(line->session, next->sql, types, count, &is_new) : NULL;
    line->reused_plan |= name && !is_new;
    if (is_new)
        remember(line, &(query){.statement_number = next->statement_number});
    remember(line, next);
    bool sent =
        PQenterPipelineMode(conn) && (!is_new || PQsendPrepare(conn, name, next->sql, count, types)) &&
        (name ? PQsendQueryPrepared(conn, name, count, values, sizes, formats, next->binary_rows)
              : PQsendQueryParams(conn, next->sql, count, types, values, sizes, formats, next->binary_rows));
    free((void *)values);
    return sent;
}

void pipeline_queue(pipeline *line, const query *next) {
    /* Were the rest sent without this query, a transaction could commit in part. */
    if (!line->fault.code && !send_query(line, next))
        ac_pg_abandon(line->session->conn);
}

void pipeline_queue_sql(pipeline *line, const char *sql) {
    pipeline_queue(line, &(query){.sql = sql});
}

void pipeline_queue_own(pipeline *line, const query *next) {
    if (line->role_changed) {
        pipeline_queue_sql(line,
                           "select pg_catalog.set_config('aftercommit.role', current_setting('role'), true)");
        pipeline_queue_sql(line, "set local role to default");
    }
    pipeline_queue(line, next);
    if (line->role_changed)
        pipeline_queue_sql(line,
                           "select pg_catalog.set_config('role', current_setting('aftercommit.role'), true)");
}

static bool is_late(const pipeline *line) {
    return ac_now_ms() >= line->deadline_ms;
}

static bool is_given_up(const pipeline *line) {
    return is_late(line) || (line->is_unwanted && line->is_unwanted(line->context));
}

static void fail_given_up(pipeline *line) {
    if (is_late(line))
        failure_set(&line->fault, GRPC_STATUS_DEADLINE_EXCEEDED, "the deadline passed");
    else
        failure_set(&line->fault, GRPC_STATUS_CANCELLED, "the call was cancelled");
}

bool pipeline_is_wanted(pipeline *line) {
    if (is_given_up(line))
        fail_given_up(line);
    return !line->fault.code;
}

bool pipeline_charge(pipeline *line, size_t bytes) {
    line->response_bytes += bytes;
    line->session->one_off |= line->response_bytes > LARGE_BYTES;
    if (line->response_bytes > LIMIT_RESPONSE_BYTES && !line->fault.code) {
        failure_set(&line->fault, GRPC_STATUS_OUT_OF_RANGE, "the response would be larger than %d bytes",
                    LIMIT_RESPONSE_BYTES);
        ac_hint(&line->fault.error, "return fewer rows or columns");
        ac_pg_abandon(line->session->conn); /* The rest of the rows may be endless. */
    }
    return !line->fault.code;
}

static void *send_cancel(void *request) {
    char ignored[256];
    PQcancel(request, ignored, sizeof ignored);
    PQfreeCancel(request);
    return NULL;
}

/* PQcancel() has no deadline, so it gets a thread. It may strike late, so the session is not used again. */
static void interrupt(pipeline *line) {
    line->interrupted = line->session->one_off = true;
    pthread_detach(ac_thread_start("ac-cancel", send_cancel, PQgetCancel(line->session->conn)));
}

/* NULL at the end of a query's results, and if the connection is lost or stays silent. */
static PGresult *next_result(pipeline *line) {
    PGconn *conn = line->session->conn;
    int attempts = 0;
    for (int64_t cancel_ms = 0; PQisBusy(conn);) {
        int unsent = PQflush(conn);
        if (unsent > 0 && !PQisBusy(conn))
            break; /* Flushing also reads. */
        struct pollfd socket = {.fd = PQsocket(conn), .events = unsent > 0 ? POLLIN | POLLOUT : POLLIN};
        int pause_ms = attempts ? WATCH_MS : AC_MIN(WATCH_MS, ac_left_ms(line->deadline_ms));
        int ready = unsent < 0 ? 1 : poll(&socket, 1, pause_ms);
        if (ready > 0 && (!PQconsumeInput(conn) || unsent < 0))
            return NULL;
        if ((ready > 0 && !is_late(line)) || !PQisBusy(conn) || ac_now_ms() < cancel_ms || !is_given_up(line))
            continue;
        if (attempts++ == CANCEL_ATTEMPTS) {
            line->session->one_off = false; /* The server is silent, so the idle sessions are suspect too. */
            ac_pg_abandon(conn);
            return NULL;
        }
        interrupt(line);
        cancel_ms = ac_now_ms() + CANCEL_AGAIN_MS;
    }
    return PQgetResult(conn);
}

static bool has_commit(const pipeline *line) {
    for (size_t i = line->queued_count; i--;)
        if (line->queued[i].kind == QUERY_COMMIT)
            return true;
    return false;
}

static void fail_unknown(pipeline *line, const char *cause) {
    failure unknown = {0};
    failure_set(&unknown, GRPC_STATUS_UNKNOWN, "it is not known whether the transaction committed: %s",
                cause);
    ac_hint(&unknown.error, "send it again with the same idempotency key to find out");
    line->fault = unknown;
}

static void fail_lost(pipeline *line, const char *cause) {
    ac_pg_abandon(line->session->conn);
    if (has_commit(line) && !line->committed)
        fail_unknown(line, cause);
    else if (line->interrupted)
        fail_given_up(line);
    else
        failure_set(&line->fault, GRPC_STATUS_UNAVAILABLE, "%s", cause);
}

static void fail_query(pipeline *line, const query *failed, const PGresult *result, const ac_error *error) {
    /* Only PostgreSQL itself names a source file. What a pooler or libpq says does not show how far it got.
     */
    const char *severity = PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
    bool from_server = severity && PQresultErrorField(result, PG_DIAG_SOURCE_FILE);
    if (!from_server || (failed->kind == QUERY_COMMIT && strcmp(severity, "ERROR") != 0)) {
        fail_lost(line, error->message);
        return;
    }
    if (line->interrupted && strcmp(error->sqlstate, "57014") == 0)
        fail_given_up(line);
    else
        line->fault = (failure){.code = failure_code_of(error->sqlstate), .error = *error};
    line->key_taken = failed->kind == QUERY_CLAIM && line->fault.code == GRPC_STATUS_ALREADY_EXISTS;
}

static void take_commit(pipeline *line, PGresult *result) {
    if (strcmp(PQcmdStatus(result), "COMMIT") != 0)
        failure_set(&line->fault, GRPC_STATUS_ABORTED, "the transaction had failed, and was rolled back");
    else if (line->interrupted) /* A cancelled wait for a synchronous standby ends like a commit. */
        fail_unknown(line, "the deadline passed while it was committing");
    else
        line->committed = true;
}

static void take_results(pipeline *line, const query *current) {
    PGconn *conn = line->session->conn;
    if (current->read)
        PQsetSingleRowMode(conn);
    for (bool more = true; more && !line->fault.code;) {
        PGresult *result = next_result(line);
        ac_error error;
        more = PQresultStatus(result) == PGRES_SINGLE_TUPLE;
        if (!result)
            fail_lost(line,
                      line->interrupted ? "PostgreSQL did not answer" : "lost the connection to PostgreSQL");
        else if (!more && ac_pg_check(conn, result, &error) != AC_OK)
            fail_query(line, current, result, &error);
        else if (current->kind == QUERY_COMMIT)
            take_commit(line, result);
        else if (current->read)
            current->read(line, current, result);
        PQclear(result);
    }
    if (!line->fault.code)
        PQclear(next_result(line));
    else if (line->fault.code != GRPC_STATUS_UNKNOWN)
        line->fault.statement_number = current->statement_number;
}

bool pipeline_settle(pipeline *line) {
    PGconn *conn = line->session->conn;
    if (line->queued_count) {
        ac_pg_sync(conn);
        for (size_t i = 0; i < line->queued_count && !line->fault.code; i++)
            take_results(line, &line->queued[i]);
        ac_pg_finish(conn, ac_now_ms() + DRAIN_MS);
    }
    if (line->refusal.code) {
        line->fault = line->refusal;
        line->refusal.code = GRPC_STATUS_OK;
    }
    free(line->queued);
    line->queued = NULL;
    line->queued_count = line->queued_capacity = 0;
    line->must_check = false;
    return !line->fault.code;
}
