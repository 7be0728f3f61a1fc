/* A server's open listeners: binding them, and deciding who may call. */
#pragma once

#include <grpc/grpc.h>

#include "base/buffer.h"
#include "grpc/listener.h"

typedef struct {
    ac_grpc_listeners listeners;
    char *tokens; /* One per line; NULL while the file cannot be read. */
    int64_t tokens_read_ms;
    bool tokens_failing;
    ac_buffer pems[3]; /* The certificate, key and authorities last offered to gRPC. */
} ac_grpc_ports;

/* `ports` has only its `listeners` set. Free it after `server`, whatever the outcome. */
AC_MUST_USE ac_status ac_grpc_ports_open(ac_grpc_ports *ports, grpc_server *server, ac_error *error);
void ac_grpc_ports_free(ac_grpc_ports *ports);

/* Whether a call with this `authorization` header may go on. For one thread only. */
bool ac_grpc_ports_admit(ac_grpc_ports *ports, grpc_call *call, ac_bytes authorization);
