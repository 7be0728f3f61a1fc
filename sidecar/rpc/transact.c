/* Outbox.Transact: one transaction, a step at a time. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "rpc/bounds.h"
#include "rpc/idempotency.h"
#include "rpc/service.h"
#include "rpc/transaction.h"

#define STEP(name) AFTERCOMMIT__V1__TRANSACT_REQUEST__STEP_##name

/* PostgreSQL ends an idle transaction itself this much later, in case the sidecar is frozen. */
enum { BACKSTOP_MS = 5000 };

typedef struct {
    outbox_service *service;
    ac_grpc_call *call;
    visit trace;
    pipeline line;
    int64_t idle_ms;
    failure failed_step; /* Until a rollback to a savepoint. */
    ac_buffer event_ids;
    bool cannot_wait; /* An event is delayed, or there are too many to keep their ids. */
    /* How it ends, unless by a fault. */
    bool rolled_back;
    bool replayed;
    bool wait;
} conversation;

static void begin(conversation *talk, const Aftercommit__V1__TransactRequest__Begin *options) {
    pipeline *line = &talk->line;
    session_pool *pool = &talk->service->sessions;
    if (options->idle_timeout_ms)
        talk->idle_ms = AC_MIN(talk->idle_ms, options->idle_timeout_ms);
    if (!transaction_begin(line, pool, options->isolation))
        return;
    char *backstop = ac_format("set local idle_in_transaction_session_timeout = %" PRId64,
                               AC_MIN(talk->idle_ms + BACKSTOP_MS, INT32_MAX));
    pipeline_queue_sql(line, backstop);
    free(backstop);
    const digest asked = {0}; /* The steps are not known yet, so the key alone names the transaction. */
    if (*options->idempotency_key)
        idempotency_claim(line, options->idempotency_key, &asked);
    if (pipeline_settle(line) || !line->key_taken)
        return;
    transaction_end(line, pool);
    Aftercommit__V1__CommitResponse *first = idempotency_replay(line, pool, options->idempotency_key, &asked);
    talk->replayed = first != NULL;
    ac_message_free(first);
}

static void execute(conversation *talk, const work *order, Aftercommit__V1__CommitResponse *done) {
    emitter events = {0};
    talk->line.response_bytes = 0;
    transaction_add(&talk->line, order, talk->trace.context, &events, done);
    emitter_queue(&events, &talk->line);
    if (!pipeline_settle(&talk->line))
        return;
    talk->cannot_wait |= events_are_delayed(order->events, order->event_count);
    for (size_t i = 0; i < done->n_event_ids && !talk->cannot_wait; i++) {
        ac_buffer_add(&talk->event_ids, done->event_ids[i], strlen(done->event_ids[i]) + 1);
        talk->cannot_wait = talk->event_ids.size > LIMIT_AWAITED_BYTES;
    }
}

static void use_savepoint(pipeline *line, const char *command, const char *name) {
    char *quoted = PQescapeIdentifier(line->session->conn, name, strlen(name));
    char *sql = ac_format("%s %s", command, quoted ? quoted : "");
    pipeline_queue_sql(line, sql);
    pipeline_settle(line);
    free(sql);
    PQfreemem(quoted);
}

static void run_step(conversation *talk, const Aftercommit__V1__TransactRequest *request,
                     Aftercommit__V1__CommitResponse *done) {
    pipeline *line = &talk->line;
    bool undoes = request->step_case == STEP(ROLLBACK_TO) || request->step_case == STEP(ROLLBACK);
    if (talk->failed_step.code && !undoes) {
        line->fault = talk->failed_step;
        ac_wrap(&line->fault.error, "an earlier step failed");
        return;
    }
    talk->failed_step.code = GRPC_STATUS_OK;
    switch (request->step_case) {
    case STEP(EXECUTE):
        execute(talk, &WORK_WITH_CANCELS_OF(request->execute), done);
        break;
    case STEP(SAVEPOINT):
        use_savepoint(line, "savepoint", request->savepoint);
        break;
    case STEP(ROLLBACK_TO):
        use_savepoint(line, "rollback to savepoint", request->rollback_to);
        break;
    case STEP(RELEASE):
        use_savepoint(line, "release savepoint", request->release);
        break;
    case STEP(COMMIT):
        talk->wait = request->commit->wait_until_published;
        transaction_commit(line);
        break;
    default:
        talk->rolled_back = true;
    }
}

static void send_response(conversation *talk, const Aftercommit__V1__TransactResponse *response) {
    int64_t deadline_ms = AC_MIN(talk->line.deadline_ms, ac_now_ms() + talk->idle_ms);
    if (ac_grpc_write(talk->call, &response->base, deadline_ms) != AC_GRPC_DONE)
        failure_set(&talk->line.fault, GRPC_STATUS_DEADLINE_EXCEEDED,
                    "the caller does not read the responses");
}

static void report_done(conversation *talk, const Aftercommit__V1__CommitResponse *done) {
    Aftercommit__V1__TransactResponse response = AFTERCOMMIT__V1__TRANSACT_RESPONSE__INIT;
    response.results = done->results;
    response.n_results = done->n_results;
    response.event_ids = done->event_ids;
    response.n_event_ids = done->n_event_ids;
    response.cancelled = done->cancelled;
    response.n_cancelled = done->n_cancelled;
    send_response(talk, &response);
}

/* The transaction stays open, for a rollback to a savepoint. */
static void report_failure(conversation *talk) {
    failure fault = talk->line.fault;
    talk->line.fault = (failure){0};
    if (!talk->failed_step.code)
        talk->failed_step = fault;
    Aftercommit__V1__Failure told = AFTERCOMMIT__V1__FAILURE__INIT;
    told.code = fault.code;
    told.message = failure_message(&fault);
    told.sqlstate = fault.error.sqlstate;
    told.constraint = fault.error.constraint;
    told.culprit_case = fault.statement_number ? AFTERCOMMIT__V1__FAILURE__CULPRIT_STATEMENT : 0;
    told.statement = (uint32_t)fault.statement_number - 1;
    Aftercommit__V1__TransactResponse response = AFTERCOMMIT__V1__TRANSACT_RESPONSE__INIT;
    response.failure = &told;
    send_response(talk, &response);
    free(told.message);
}

static bool is_over(const conversation *talk) {
    return talk->line.fault.code || talk->line.committed || talk->rolled_back || talk->replayed;
}

static bool survives_failure(const pipeline *line) {
    PGTransactionStatusType state = PQtransactionStatus(line->session->conn);
    return (state == PQTRANS_INTRANS || state == PQTRANS_INERROR) && !line->interrupted &&
           line->fault.code != GRPC_STATUS_UNAVAILABLE && line->response_bytes <= LIMIT_RESPONSE_BYTES;
}

static void take_step(conversation *talk, const Aftercommit__V1__TransactRequest *request) {
    static const Aftercommit__V1__TransactRequest__Begin usual =
        AFTERCOMMIT__V1__TRANSACT_REQUEST__BEGIN__INIT;
    pipeline *line = &talk->line;
    bool begins = request->step_case == STEP(BEGIN);
    if (request_check_step(request, &line->fault.error) != AC_OK)
        line->fault.code = GRPC_STATUS_INVALID_ARGUMENT;
    else if (!line->session)
        begin(talk, begins ? request->begin : &usual);
    else if (begins)
        failure_set(&line->fault, GRPC_STATUS_INVALID_ARGUMENT, "only the first step may be `begin`");
    if (is_over(talk))
        return;
    Aftercommit__V1__CommitResponse *done = ac_message_new(&aftercommit__v1__commit_response__descriptor);
    if (!begins)
        run_step(talk, request, done);
    if (!is_over(talk))
        report_done(talk, done);
    else if (line->fault.code && request->step_case != STEP(COMMIT) && survives_failure(line))
        report_failure(talk);
    ac_message_free(done);
}

static void converse(conversation *talk) {
    failure *fault = &talk->line.fault;
    while (!is_over(talk)) {
        ProtobufCMessage *request;
        int64_t deadline_ms = AC_MIN(talk->line.deadline_ms, ac_now_ms() + talk->idle_ms);
        ac_grpc_io io = ac_grpc_read(talk->call, deadline_ms, &request, &fault->error);
        if (io == AC_GRPC_MALFORMED)
            fault->code = GRPC_STATUS_INVALID_ARGUMENT;
        else if (io == AC_GRPC_CLOSED)
            failure_set(fault, GRPC_STATUS_ABORTED, "the stream ended before `commit`, and was rolled back");
        else if (pipeline_is_wanted(&talk->line) && io == AC_GRPC_DONE)
            take_step(talk, (Aftercommit__V1__TransactRequest *)request);
        else
            failure_set(fault, GRPC_STATUS_DEADLINE_EXCEEDED,
                        "the transaction was idle for %" PRId64 " ms, and was rolled back", talk->idle_ms);
        ac_message_free(request);
    }
}

static void reply_committed(ac_grpc_call *call, Aftercommit__V1__Publication publication, void *) {
    Aftercommit__V1__TransactResponse response = AFTERCOMMIT__V1__TRANSACT_RESPONSE__INIT;
    response.committed = true;
    response.publication = publication;
    ac_grpc_reply(call, &response.base);
}

static void conclude(conversation *talk) {
    if (talk->line.committed) {
        ac_bell_ring(&talk->service->sidecar->committed);
        ac_bytes ids = {talk->event_ids.data, talk->event_ids.size};
        if (!talk->wait)
            reply_committed(talk->call, AFTERCOMMIT__V1__PUBLICATION__PUBLICATION_UNSPECIFIED, NULL);
        else if (talk->cannot_wait)
            reply_committed(talk->call, AFTERCOMMIT__V1__PUBLICATION__PUBLICATION_PENDING, NULL);
        else
            publication_await(talk->service->desk, &(publication_wish){talk->call, talk->line.deadline_ms,
                                                                       ids, reply_committed, NULL});
    } else if (talk->line.fault.code) {
        failure_finish(&talk->line.fault, talk->call);
    } else {
        Aftercommit__V1__TransactResponse response = AFTERCOMMIT__V1__TRANSACT_RESPONSE__INIT;
        response.committed = response.replayed = talk->replayed;
        ac_grpc_reply(talk->call, &response.base);
    }
}

void transact_serve(ac_grpc_call *call, void *context) {
    outbox_service *service = context;
    const config *settings = service->sidecar->settings;
    /* No plans: a statement that met a stale one could not be run again. */
    conversation talk = {.service = service,
                         .call = call,
                         .idle_ms = settings->rpc_idle_timeout_ms,
                         .line = {.deadline_ms = transaction_deadline_ms(call, settings->rpc_timeout_ms),
                                  .is_unwanted = transaction_caller_left,
                                  .context = call}};
    visit_begin(&talk.trace, call);
    if (++service->transaction_count > settings->rpc_transactions)
        failure_set(&talk.line.fault, GRPC_STATUS_RESOURCE_EXHAUSTED,
                    "%" PRId64 " transactions are open, which is the limit; try again later",
                    settings->rpc_transactions);
    converse(&talk);
    if (talk.line.session)
        transaction_end(&talk.line, &service->sessions);
    service->transaction_count--;
    trace_call_end(&talk.trace.span, AC_PATH_TRANSACT, talk.line.committed ? 0 : talk.line.fault.code);
    conclude(&talk);
    ac_buffer_free(&talk.event_ids);
}
