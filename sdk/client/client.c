#include "client/client.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/encode.h"
#include "client/paths.h"
#include "client/result.h"
#include "grpc/health/v1/health.pb-c.h"
#include "kafka/cloudevent.h"

enum { USUAL_TIMEOUT_MS = 30000, READY_PAUSE_MS = 20 };

static ac_status await_ready(ac_grpc_channel *channel, int64_t deadline_ms, ac_error *error) {
    const Grpc__Health__V1__HealthCheckRequest request = GRPC__HEALTH__V1__HEALTH_CHECK_REQUEST__INIT;
    const ac_grpc_invocation check = {.path = "/grpc.health.v1.Health/Check",
                                      .response = &grpc__health__v1__health_check_response__descriptor,
                                      .deadline_ms = deadline_ms};
    bool answered = false;
    do {
        ProtobufCMessage *response;
        if (ac_grpc_invoke(channel, &check, &request.base, &response, error) == AC_OK) {
            answered = true;
            bool ready = ((Grpc__Health__V1__HealthCheckResponse *)response)->status ==
                         GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__SERVING;
            ac_message_free(response);
            if (ready)
                return AC_OK;
        }
        usleep(1000 * AC_MIN(READY_PAUSE_MS, ac_left_ms(deadline_ms)));
    } while (ac_left_ms(deadline_ms));
    if (answered) {
        ac_fail(error, AC_RETRY, "it answers, but does not take writes");
        return ac_hint(error, "see whether it can reach PostgreSQL");
    }
    ac_fail(error, AC_RETRY, "nothing answered at %s in time", ac_grpc_channel_target(channel));
    return ac_hint(
        error, "see whether `aftercommit run` is running there, and for TCP whether the TLS settings match");
}

ac_status ac_connect(const ac_endpoint *endpoint, int64_t timeout_ms, ac_client **client, ac_error *error) {
    ac_grpc_channel *channel;
    *client = NULL;
    if (ac_grpc_channel_open(endpoint ? endpoint : &(ac_endpoint){0}, &channel, error) != AC_OK ||
        await_ready(channel, ac_now_ms() + AC_MIN(timeout_ms, INT32_MAX), error) != AC_OK) {
        ac_grpc_channel_close(channel);
        return ac_wrap(error, "could not connect to the sidecar");
    }
    *client = ac_alloc(1, sizeof **client);
    (*client)->channel = channel;
    return AC_OK;
}

void ac_client_free(ac_client *client) {
    if (client)
        ac_grpc_channel_close(client->channel);
    free(client);
}

ac_commit_options ac_commit_options_or_usual(const ac_commit_options *options) {
    ac_commit_options filled = options ? *options : (ac_commit_options){0};
    filled.timeout_ms = filled.timeout_ms > 0 ? AC_MIN(filled.timeout_ms, INT32_MAX) : USUAL_TIMEOUT_MS;
    return filled;
}

static bool has_key(const ac_commit_options *options) {
    return options && options->idempotency_key && *options->idempotency_key;
}

static ac_status start_commit(ac_client *client, const ac_work *work, const ac_commit_options *given,
                              void (*done)(ac_grpc_call *, void *), void *context, ac_grpc_call **call,
                              ac_error *error) {
    ac_commit_options options = ac_commit_options_or_usual(given);
    ac_scratch *scratch = NULL;
    ac_encoded_work encoded;
    ac_status status = ac_encode_work(work, &scratch, &encoded, error);
    Aftercommit__V1__CommitRequest request = AFTERCOMMIT__V1__COMMIT_REQUEST__INIT;
    request.idempotency_key = ac_encode_text(options.idempotency_key);
    request.isolation = (Aftercommit__V1__Isolation)options.isolation;
    request.wait_until_published = options.wait_until_published;
    request.statements = encoded.statements;
    request.n_statements = encoded.n_statements;
    request.events = encoded.events;
    request.n_events = encoded.n_events;
    request.cancel_ids = encoded.cancel_ids;
    request.n_cancel_ids = encoded.n_cancel_ids;
    const ac_grpc_invocation commit = {AC_PATH_COMMIT,
                                       &aftercommit__v1__commit_response__descriptor,
                                       ac_now_ms() + options.timeout_ms,
                                       {&(ac_pair){AC_HEADER_TRACEPARENT, options.traceparent}, 1}};
    if (status == AC_OK)
        status = ac_grpc_start(client->channel, &commit, &request.base, done, context, call, error);
    ac_scratch_free(scratch);
    return status;
}

static ac_status read_answer(ac_grpc_call *call, bool keyed, ac_result *result, ac_error *error) {
    result->code = ac_grpc_answer(call, &result->message, error);
    if (result->code != GRPC_STATUS_OK)
        return ac_result_fail(result, call, result->code, true, keyed, error);
    result->outcome = AC_COMMITTED;
    result->content = *(Aftercommit__V1__CommitResponse *)result->message;
    return AC_OK;
}

ac_status ac_commit(ac_client *client, const ac_work *work, const ac_commit_options *options,
                    ac_result **wanted, ac_error *error) {
    ac_result result = AC_RESULT_INIT;
    ac_grpc_call *call = NULL;
    ac_status status = start_commit(client, work, options, NULL, NULL, &call, error);
    if (status == AC_OK)
        status = read_answer(call, has_key(options), &result, error);
    ac_grpc_call_free(call);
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

ac_status ac_commit_async(ac_client *client, const ac_work *work, const ac_commit_options *options,
                          ac_commit_done *done, void *context, ac_error *error) {
    promise *made = ac_alloc(1, sizeof *made);
    *made = (promise){done, context, has_key(options)};
    ac_grpc_call *call;
    ac_status status = start_commit(client, work, options, keep_promise, made, &call, error);
    if (status != AC_OK)
        free(made);
    return status;
}
