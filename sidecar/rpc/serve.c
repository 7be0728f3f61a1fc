#include "rpc/serve.h"

#include <stdlib.h>
#include <string.h>

#include "grpc/health/v1/health.pb-c.h"
#include "grpc/reflection/v1/reflection.pb-c.h"
#include "rpc/health.h"
#include "rpc/reflection.h"

enum { MAX_CHECKS = 1024, MAX_STREAMS = 64 };

ac_status rpc_serve(sidecar *self, const ac_grpc_listeners *listeners, const ac_grpc_method *methods,
                    size_t count, ac_grpc_server **server, ac_error *error) {
    const ProtobufCMessageDescriptor *health = &grpc__health__v1__health_check_request__descriptor;
    const ProtobufCMessageDescriptor *reflection =
        &grpc__reflection__v1__server_reflection_request__descriptor;
    const ac_grpc_method standard[] = {
        {"/grpc.health.v1.Health/Check", AC_GRPC_QUICK, health, health_check, self, MAX_CHECKS, .open = true},
        {"/grpc.health.v1.Health/Watch", AC_GRPC_ENDLESS, health, health_watch, self, MAX_STREAMS,
         .open = true},
        {"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", AC_GRPC_ENDLESS, reflection,
         reflection_serve, .max_calls = MAX_STREAMS},
        {"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", AC_GRPC_ENDLESS, reflection,
         reflection_serve, .max_calls = MAX_STREAMS},
    };
    ac_grpc_method *all = ac_alloc(count + AC_COUNT(standard), sizeof *all);
    memcpy(all, methods, count * sizeof *all);
    memcpy(all + count, standard, sizeof standard);
    ac_status status = ac_grpc_server_start(listeners, all, count + AC_COUNT(standard), server, error);
    free(all);
    return status;
}
