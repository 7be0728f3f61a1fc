/* A gRPC server. */
#pragma once

#include "grpc/call.h"
#include "grpc/listener.h"

typedef struct ac_grpc_server ac_grpc_server;

typedef enum {
    AC_GRPC_UNARY, /* The handler has a thread to itself, and may block. */
    AC_GRPC_QUICK, /* Unary, on the server's only thread: the handler answers at once or hands the call on. */
    AC_GRPC_STREAM,  /* The handler has a thread to itself, and reads and writes. */
    AC_GRPC_ENDLESS, /* A stream that a stopping server cancels instead of waiting for it. */
} ac_grpc_kind;

typedef struct {
    const char *path; /* "/package.Service/Method" */
    ac_grpc_kind kind;
    const ProtobufCMessageDescriptor *request;
    /* Owns the call until it, or a thread that it hands the call to, uses ac_grpc_reply() or
     * ac_grpc_finish(). */
    void (*handle)(ac_grpc_call *call, void *context);
    void *context;
    size_t max_calls; /* More at once get RESOURCE_EXHAUSTED. */
    bool open;        /* Needs no token. */
    ac_pair refusal;  /* Optional: a trailer for calls that are refused before they reach the handler. */
} ac_grpc_method;

/* Copies `methods` and `listeners`, but not what they point to. */
AC_MUST_USE ac_status ac_grpc_server_start(const ac_grpc_listeners *listeners, const ac_grpc_method *methods,
                                           size_t count, ac_grpc_server **server, ac_error *error);
/* Refuses new calls, cancels those left at the deadline, waits until all are finished, and frees the
 * server. Takes NULL. */
void ac_grpc_server_stop(ac_grpc_server *server, int64_t deadline_ms);

/* A unary call's request, and its size on the wire. The call owns it. */
void *ac_grpc_request(const ac_grpc_call *call);
size_t ac_grpc_request_size(const ac_grpc_call *call);
/* The paths of the methods of the call's server; NULL past the last. */
const char *ac_grpc_method_path(const ac_grpc_call *call, size_t index);
/* The caller's deadline, or `limit_ms` from now if that is sooner. */
int64_t ac_grpc_deadline_ms(const ac_grpc_call *call, int64_t limit_ms);

/* Each of these ends the call without blocking, and frees it: no other thread may still be using it. */

/* Sends a last message, and OK. */
void ac_grpc_reply(ac_grpc_call *call, const ProtobufCMessage *response);
/* Bytes of the trailers' values that are not printable ASCII are percent-encoded, as is '%'. */
void ac_grpc_finish(ac_grpc_call *call, grpc_status_code code, const char *message, ac_pairs trailers);
