#include "client/client.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "grpc/health/v1/health.pb-c.h"

enum { READY_PAUSE_MS = 20 };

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
    **client = (ac_client){channel, AC_LANE_INIT};
    return AC_OK;
}

void ac_client_free(ac_client *client) {
    if (client)
        ac_grpc_channel_close(client->channel);
    free(client);
}

ac_commit_options ac_commit_options_or_usual(const ac_commit_options *options) {
    ac_commit_options filled = options ? *options : (ac_commit_options){0};
    filled.timeout_ms = filled.timeout_ms > 0 ? AC_MIN(filled.timeout_ms, INT32_MAX) : AC_USUAL_TIMEOUT_MS;
    return filled;
}
