/* Serving gRPC methods from any part of the sidecar. */
#pragma once

#include "grpc/server.h"
#include "runtime/sidecar.h"

/* Adds a method to the server of `Outbox`. Call it from the start() of a part whose stage is before
 * STAGE_RPC. That server has stopped, and its handlers have returned, before such a part's stop(). */
void rpc_offer(const ac_grpc_method *method);

/* Starts a server with these methods, health and reflection. Stop it with ac_grpc_server_stop(). */
AC_MUST_USE ac_status rpc_serve(sidecar *self, const ac_grpc_listeners *listeners,
                                const ac_grpc_method *methods, size_t count, ac_grpc_server **server,
                                ac_error *error);
