#include "rpc/health.h"

#include <unistd.h>

#include "base/clock.h"
#include "grpc/health/v1/health.pb-c.h"
#include "grpc/server.h"
#include "rpc/reflection.h"
#include "runtime/sidecar.h"

enum { WATCH_PAUSE_US = 50000, WATCH_IO_MS = 10000 };

#define STATUS(name) GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__##name

static bool is_known(const Grpc__Health__V1__HealthCheckRequest *request) {
    return !*request->service || reflection_has_service(request->service);
}

static Grpc__Health__V1__HealthCheckResponse health_of(const sidecar *self, bool known) {
    Grpc__Health__V1__HealthCheckResponse response = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
    response.status = sidecar_is_ready(self) ? STATUS(SERVING) : STATUS(NOT_SERVING);
    if (!known)
        response.status = STATUS(SERVICE_UNKNOWN);
    return response;
}

void health_check(ac_grpc_call *call, void *context) {
    Grpc__Health__V1__HealthCheckResponse response = health_of(context, true);
    if (is_known(ac_grpc_request(call)))
        ac_grpc_reply(call, &response.base);
    else
        ac_grpc_finish(call, GRPC_STATUS_NOT_FOUND, "there is no such service", (ac_pairs){0});
}

void health_watch(ac_grpc_call *call, void *context) {
    ProtobufCMessage *request;
    ac_error error;
    bool asked = ac_grpc_read(call, ac_now_ms() + WATCH_IO_MS, &request, &error) == AC_GRPC_DONE;
    bool known = asked && is_known((void *)request);
    ac_message_free(request);
    for (int sent = -1; asked && !ac_grpc_is_over(call); usleep(WATCH_PAUSE_US)) {
        Grpc__Health__V1__HealthCheckResponse response = health_of(context, known);
        if ((int)response.status != sent && ac_grpc_write(call, &response.base, 0) == AC_GRPC_DONE)
            sent = response.status;
    }
    ac_grpc_finish(call, GRPC_STATUS_INVALID_ARGUMENT, "the call has no valid request", (ac_pairs){0});
}
