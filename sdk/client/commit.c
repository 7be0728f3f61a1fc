#include "client/commit.h"

#include <stdlib.h>

#include "base/clock.h"
#include "client/client.h"
#include "client/paths.h"
#include "kafka/cloudevent.h"

static bool has_key(const ac_commit_options *options) {
    return options->idempotency_key && *options->idempotency_key;
}

static ac_status start_commit(ac_grpc_channel *channel, const ac_encoded_work *work,
                              const ac_commit_options *options, int64_t deadline_ms,
                              void (*done)(ac_grpc_call *, void *), void *context, ac_grpc_call **call,
                              ac_error *error) {
    Aftercommit__V1__CommitRequest request = AFTERCOMMIT__V1__COMMIT_REQUEST__INIT;
    request.idempotency_key = ac_encode_text(options->idempotency_key);
    request.isolation = (Aftercommit__V1__Isolation)options->isolation;
    request.wait_until_published = options->wait_until_published;
    request.statements = work->statements;
    request.n_statements = work->n_statements;
    request.events = work->events;
    request.n_events = work->n_events;
    request.cancel_ids = work->cancel_ids;
    request.n_cancel_ids = work->n_cancel_ids;
    const ac_grpc_invocation commit = {AC_PATH_COMMIT,
                                       &aftercommit__v1__commit_response__descriptor,
                                       deadline_ms,
                                       {&(ac_pair){AC_HEADER_TRACEPARENT, options->traceparent}, 1}};
    return ac_grpc_start(channel, &commit, &request.base, done, context, call, error);
}

static ac_status read_answer(ac_grpc_call *call, bool keyed, ac_result *result, ac_error *error) {
    result->code = ac_grpc_answer(call, &result->message, error);
    if (result->code != GRPC_STATUS_OK)
        return ac_result_fail(result, call, result->code, true, keyed, error);
    result->outcome = AC_COMMITTED;
    result->content = *(Aftercommit__V1__CommitResponse *)result->message;
    return AC_OK;
}

ac_status ac_commit_call(ac_grpc_channel *channel, const ac_encoded_work *work,
                         const ac_commit_options *options, int64_t deadline_ms, ac_result *result,
                         ac_error *error) {
    ac_grpc_call *call;
    AC_TRY(start_commit(channel, work, options, deadline_ms, NULL, NULL, &call, error));
    ac_status status = read_answer(call, has_key(options), result, error);
    ac_grpc_call_free(call);
    return status;
}

static bool can_share(const ac_work *work, const ac_commit_options *options) {
    bool plain = work->event_count && !work->statement_count && !work->cancel_count;
    return plain && !has_key(options) && !options->isolation && !options->wait_until_published &&
           !options->traceparent && options->timeout_ms == AC_USUAL_TIMEOUT_MS;
}

ac_status ac_commit(ac_client *client, const ac_work *work, const ac_commit_options *given,
                    ac_result **wanted, ac_error *error) {
    ac_commit_options options = ac_commit_options_or_usual(given);
    int64_t deadline_ms = ac_now_ms() + options.timeout_ms;
    ac_result result = AC_RESULT_INIT;
    ac_scratch *scratch = NULL;
    ac_encoded_work encoded;
    ac_status status = ac_encode_work(work, &scratch, &encoded, error);
    if (status == AC_OK && can_share(work, &options))
        status = ac_lane_commit(&client->lane, client->channel, &encoded, deadline_ms, &result, error);
    else if (status == AC_OK)
        status = ac_commit_call(client->channel, &encoded, &options, deadline_ms, &result, error);
    ac_scratch_free(scratch);
    ac_result_hand_over(&result, wanted);
    return status;
}

typedef struct {
    ac_commit_done *done;
    void *context;
    bool keyed;
} promise;

static void keep_promise(ac_grpc_call *call, void *context) {
    promise *made = context;
    ac_result result = AC_RESULT_INIT;
    ac_error error;
    ac_status status = read_answer(call, made->keyed, &result, &error);
    made->done(&result, status == AC_OK ? NULL : &error, made->context);
    ac_message_free(result.message);
    ac_grpc_call_free(call);
    free(made);
}

ac_status ac_commit_async(ac_client *client, const ac_work *work, const ac_commit_options *given,
                          ac_commit_done *done, void *context, ac_error *error) {
    ac_commit_options options = ac_commit_options_or_usual(given);
    promise *made = ac_alloc(1, sizeof *made);
    *made = (promise){done, context, has_key(&options)};
    ac_scratch *scratch = NULL;
    ac_encoded_work encoded;
    ac_grpc_call *call;
    ac_status status = ac_encode_work(work, &scratch, &encoded, error);
    if (status == AC_OK)
        status = start_commit(client->channel, &encoded, &options, ac_now_ms() + options.timeout_ms,
                              keep_promise, made, &call, error);
    ac_scratch_free(scratch);
    if (status != AC_OK)
        free(made);
    return status;
}
