#include "rpc/transaction.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "rpc/apply.h"
#include "rpc/rows.h"

enum { ANSWER_MARGIN_MS = 250, END_MS = 2000 };

bool transaction_caller_left(void *call) {
    return ac_grpc_is_over(call);
}

int64_t transaction_deadline_ms(const ac_grpc_call *call, int64_t limit_ms) {
    int64_t now_ms = ac_now_ms();
    int64_t left_ms = ac_grpc_deadline_ms(call, limit_ms + ANSWER_MARGIN_MS) - now_ms;
    return now_ms + AC_MIN(limit_ms, left_ms - AC_MIN(left_ms / 5, ANSWER_MARGIN_MS));
}

bool transaction_begin(pipeline *line, session_pool *pool, Aftercommit__V1__Isolation isolation) {
    static const char *const begin[] = {"begin", "begin isolation level read committed",
                                        "begin isolation level repeatable read",
                                        "begin isolation level serializable"};
    if (!pipeline_is_wanted(line))
        return false;
    if (session_take(pool, line->deadline_ms, &line->session, &line->fault.error) != AC_OK) {
        line->fault.code = GRPC_STATUS_UNAVAILABLE;
        return false;
    }
    line->use_plans &= line->session->direct && !session_plans_expired(line->session);
    pipeline_queue_sql(line, begin[isolation]);
    return true;
}

static void read_cancelled(pipeline *, const query *self, const PGresult *rows) {
    Aftercommit__V1__CommitResponse *response = self->target;
    for (int row = 0; row < PQntuples(rows); row++)
        response->cancelled[response->n_cancelled++] = ac_pg_bool(rows, row, 0);
}

static void queue_cancels(pipeline *line, const work *order, Aftercommit__V1__CommitResponse *response) {
    ac_pg_array ids = {.type = AC_PG_TEXT_TYPE};
    for (size_t i = 0; i < order->cancel_count; i++)
        ac_pg_array_add(&ids, ac_text_bytes(order->cancel_ids[i]));
    response->cancelled = ac_alloc(order->cancel_count, sizeof *response->cancelled);
    pipeline_queue_own(line, &(query){"select aftercommit.cancel(id) from pg_catalog.unnest($1::text[]) id",
                                      &PARAMETER_BINARY(ac_pg_array_bytes(&ids)), 1, read_cancelled,
                                      .target = response});
    ac_buffer_free(&ids.buffer);
}

void transaction_add(pipeline *line, const work *order, call_trace context, emitter *events,
                     Aftercommit__V1__CommitResponse *response) {
    if (order->statement_count)
        response->results = ac_alloc(order->statement_count, sizeof *response->results);
    for (size_t i = 0; i < order->statement_count && !line->fault.code; i++) {
        response->results[response->n_results++] = ac_message_new(&aftercommit__v1__result__descriptor);
        rows_queue_statement(line, order->statements[i], i, response->results);
    }
    if (order->cancel_count)
        queue_cancels(line, order, response);
    for (size_t i = 0; i < order->event_count; i++)
        emitter_add(events, line, order->events[i], context, response);
}

static void forget_plans(pipeline *line, const query *, const PGresult *) {
    session_forget_plans(line->session);
}

/* It follows the transaction's end before the pipeline's sync, so a pooler runs it on the same server. */
static void queue_reset(pipeline *line) {
    pipeline_queue_sql(line, "reset session authorization");
    pipeline_queue_sql(line, "select aftercommit.reset_session()");
    if (!line->use_plans && line->session->plan_count)
        pipeline_queue(line, &(query){.sql = "deallocate all", .read = forget_plans});
}

void transaction_commit(pipeline *line) {
    if (line->must_check)
        pipeline_settle(line);
    if (pipeline_is_wanted(line)) {
        pipeline_queue(line, &(query){.sql = "commit", .kind = QUERY_COMMIT});
        queue_reset(line);
    }
    pipeline_settle(line);
}

static bool roll_back_and_reset(session *used, int64_t deadline_ms) {
    pipeline last = {.session = used, .deadline_ms = deadline_ms};
    if (PQtransactionStatus(used->conn) != PQTRANS_IDLE)
        pipeline_queue_sql(&last, "rollback");
    queue_reset(&last);
    return pipeline_settle(&last);
}

void transaction_end(pipeline *line, session_pool *pool) {
    pipeline_settle(line);
    /* After a failure it is not known which plans were made, so they all go. */
    if (!line->committed || line->fault.code) {
        session *used = line->session;
        if (!roll_back_and_reset(used, ac_now_ms() + END_MS)) {
            if (!used->one_off)
                session_pool_clear(pool);
            used->one_off = true;
        }
    }
    session_give(pool, line->session);
    line->session = NULL;
}

static void keep_row(pipeline *, const query *self, const PGresult *rows) {
    if (PQntuples(rows))
        *(PGresult **)self->target = PQcopyResult(rows, PG_COPYRES_ATTRS | PG_COPYRES_TUPLES);
}

PGresult *transaction_find(pipeline *line, session_pool *pool, const char *sql, const char *key) {
    PGresult *row = NULL;
    if (!transaction_begin(line, pool, AFTERCOMMIT__V1__ISOLATION__ISOLATION_READ_COMMITTED))
        return NULL;
    pipeline_queue(
        line, &(query){sql, &PARAMETER_TEXT(key), 1, keep_row, .target = (void *)&row, .binary_rows = true});
    transaction_commit(line);
    transaction_end(line, pool);
    if (line->committed)
        return row;
    PQclear(row);
    return NULL;
}

bool transaction_deserves_retry(const pipeline *line) {
    const char *state = line->fault.error.sqlstate;
    bool may_be_stale = strncmp(state, "0A", 2) == 0 || strncmp(state, "22", 2) == 0 ||
                        strncmp(state, "26", 2) == 0 || strncmp(state, "42", 2) == 0;
    return !line->committed && ((line->reused_plan && may_be_stale) || strcmp(state, "25006") == 0);
}

ac_status work_apply(PGconn *conn, const work *order, int64_t deadline_ms, ac_error *error) {
    session borrowed = {.conn = conn};
    pipeline line = {.session = &borrowed, .deadline_ms = deadline_ms};
    emitter events = {0};
    Aftercommit__V1__CommitResponse *response = ac_message_new(&aftercommit__v1__commit_response__descriptor);
    transaction_add(&line, order, (call_trace){0}, &events, response);
    emitter_queue(&events, &line);
    pipeline_settle(&line);
    ac_message_free(response);
    if (line.interrupted) {
        ac_pg_abandon(conn);
        failure_set(&line.fault, GRPC_STATUS_DEADLINE_EXCEEDED, "the deadline passed");
    }
    if (!line.fault.code)
        return AC_OK;
    *error = line.fault.error;
    return line.fault.statement_number ? ac_wrap(error, "statements[%zu]", line.fault.statement_number - 1)
                                       : error->status;
}

void work_forget(PGconn *conn, int64_t deadline_ms) {
    if (!roll_back_and_reset(&(session){.conn = conn}, deadline_ms))
        ac_pg_abandon(conn);
}
