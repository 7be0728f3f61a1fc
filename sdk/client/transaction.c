#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "client/client.h"
#include "client/encode.h"
#include "client/paths.h"
#include "client/result.h"
#include "kafka/cloudevent.h"

#define STEP(name) AFTERCOMMIT__V1__TRANSACT_REQUEST__STEP_##name

typedef Aftercommit__V1__TransactRequest step;

struct ac_transaction {
    ac_grpc_call *call;
    bool keyed;
    bool wait_until_published;
    bool commit_sent;
    bool committed;
    bool replayed;
};

static ac_status read_failure(const Aftercommit__V1__Failure *failure, ac_result *result, ac_error *error) {
    result->code = failure->code;
    result->failed_statement = failure->culprit_case ? (int64_t)failure->statement : -1;
    ac_error_set_answer(error, result->code, failure->message);
    (void)snprintf(error->sqlstate, sizeof error->sqlstate, "%s", failure->sqlstate);
    (void)snprintf(error->constraint, sizeof error->constraint, "%s", failure->constraint);
    return error->status;
}

static ac_status read_response(ac_transaction *self, ac_result *result, ac_error *error) {
    const Aftercommit__V1__TransactResponse *response = (Aftercommit__V1__TransactResponse *)result->message;
    if (response->failure)
        return read_failure(response->failure, result, error);
    self->committed = response->committed;
    self->replayed = response->replayed;
    result->code = GRPC_STATUS_OK;
    result->outcome = response->committed ? AC_COMMITTED : AC_NOT_COMMITTED;
    result->content = (Aftercommit__V1__CommitResponse){.results = response->results,
                                                        .n_results = response->n_results,
                                                        .event_ids = response->event_ids,
                                                        .n_event_ids = response->n_event_ids,
                                                        .cancelled = response->cancelled,
                                                        .n_cancelled = response->n_cancelled,
                                                        .publication = response->publication};
    return AC_OK;
}

/* The call's own deadline bounds the waits. */
static ac_status exchange(ac_transaction *self, const step *request, ac_result *result, ac_error *error) {
    if (self->committed) {
        result->outcome = AC_COMMITTED;
        return ac_fail(error, AC_REJECT, "the transaction has already committed");
    }
    if (ac_grpc_write(self->call, &request->base, INT64_MAX) == AC_GRPC_DONE)
        self->commit_sent |= request->step_case == STEP(COMMIT);
    ac_grpc_io io = ac_grpc_read(self->call, INT64_MAX, &result->message, error);
    if (io == AC_GRPC_DONE)
        return read_response(self, result, error);
    if (io == AC_GRPC_MALFORMED)
        ac_grpc_cancel(self->call, GRPC_STATUS_INTERNAL, error->message);
    grpc_status_code code = ac_grpc_wait(self->call, error);
    if (code == GRPC_STATUS_OK)
        ac_fail(error, AC_RETRY, "the stream ended without an answer");
    return ac_result_fail(result, self->call, code ? code : GRPC_STATUS_INTERNAL, self->commit_sent,
                          self->keyed, error);
}

static ac_status take_step(ac_transaction *self, const step *request, ac_result **wanted, ac_error *error) {
    ac_result result = AC_RESULT_INIT;
    ac_status status = exchange(self, request, &result, error);
    ac_result_hand_over(&result, wanted);
    return status;
}

ac_status ac_transaction_begin(ac_client *client, const ac_commit_options *given,
                               ac_transaction **transaction, ac_error *error) {
    ac_commit_options options = ac_commit_options_or_usual(given);
    const ac_grpc_invocation transact = {AC_PATH_TRANSACT,
                                         &aftercommit__v1__transact_response__descriptor,
                                         ac_now_ms() + options.timeout_ms,
                                         {&(ac_pair){AC_HEADER_TRACEPARENT, options.traceparent}, 1}};
    ac_grpc_call *call;
    *transaction = NULL;
    AC_TRY(ac_grpc_start(client->channel, &transact, NULL, NULL, NULL, &call, error));
    Aftercommit__V1__TransactRequest__Begin begin = AFTERCOMMIT__V1__TRANSACT_REQUEST__BEGIN__INIT;
    begin.isolation = (Aftercommit__V1__Isolation)options.isolation;
    begin.idempotency_key = ac_encode_text(options.idempotency_key);
    step request = AFTERCOMMIT__V1__TRANSACT_REQUEST__INIT;
    request.step_case = STEP(BEGIN);
    request.begin = &begin;
    ac_transaction *self = ac_alloc(1, sizeof *self);
    *self =
        (ac_transaction){call, *begin.idempotency_key, .wait_until_published = options.wait_until_published};
    ac_status status = take_step(self, &request, NULL, error);
    if (status == AC_OK) {
        *transaction = self;
    } else {
        ac_grpc_call_free(call);
        free(self);
    }
    return status;
}

bool ac_transaction_replayed(const ac_transaction *transaction) {
    return transaction->replayed;
}

ac_status ac_transaction_execute(ac_transaction *transaction, const ac_work *work, ac_result **wanted,
                                 ac_error *error) {
    ac_scratch *scratch = NULL;
    ac_encoded_work encoded;
    step request = AFTERCOMMIT__V1__TRANSACT_REQUEST__INIT;
    request.step_case = STEP(EXECUTE);
    request.execute = &encoded;
    ac_status status = ac_encode_work(work, &scratch, &encoded, error);
    if (status == AC_OK) {
        status = take_step(transaction, &request, wanted, error);
    } else {
        /* As in the sidecar, the rest must not commit without this step. */
        ac_grpc_cancel(transaction->call, GRPC_STATUS_INVALID_ARGUMENT, "an earlier step was malformed");
        ac_result_hand_over(&AC_RESULT_INIT, wanted);
        ac_grpc_wait(transaction->call, &(ac_error){0});
    }
    ac_scratch_free(scratch);
    return status;
}

static ac_status use_savepoint(ac_transaction *self, Aftercommit__V1__TransactRequest__StepCase kind,
                               const char *name, ac_error *error) {
    step request = AFTERCOMMIT__V1__TRANSACT_REQUEST__INIT;
    request.step_case = kind;
    request.savepoint = ac_encode_text(name);
    return take_step(self, &request, NULL, error);
}

ac_status ac_transaction_savepoint(ac_transaction *transaction, const char *name, ac_error *error) {
    return use_savepoint(transaction, STEP(SAVEPOINT), name, error);
}

ac_status ac_transaction_rollback_to(ac_transaction *transaction, const char *name, ac_error *error) {
    return use_savepoint(transaction, STEP(ROLLBACK_TO), name, error);
}

ac_status ac_transaction_release(ac_transaction *transaction, const char *name, ac_error *error) {
    return use_savepoint(transaction, STEP(RELEASE), name, error);
}

ac_status ac_transaction_commit(ac_transaction *transaction, ac_result **wanted, ac_error *error) {
    Aftercommit__V1__TransactRequest__Commit commit = AFTERCOMMIT__V1__TRANSACT_REQUEST__COMMIT__INIT;
    commit.wait_until_published = transaction->wait_until_published;
    step request = AFTERCOMMIT__V1__TRANSACT_REQUEST__INIT;
    request.step_case = STEP(COMMIT);
    request.commit = &commit;
    return take_step(transaction, &request, wanted, error);
}

void ac_transaction_free(ac_transaction *transaction) {
    if (!transaction)
        return;
    /* Waiting for the rollback means that the locks are free on return. */
    Aftercommit__V1__TransactRequest__Rollback rollback = AFTERCOMMIT__V1__TRANSACT_REQUEST__ROLLBACK__INIT;
    step request = AFTERCOMMIT__V1__TRANSACT_REQUEST__INIT;
    request.step_case = STEP(ROLLBACK);
    request.rollback = &rollback;
    ac_error ignored;
    take_step(transaction, &request, NULL, &ignored);
    ac_grpc_call_free(transaction->call);
    free(transaction);
}
