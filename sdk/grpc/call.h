/* A gRPC call in progress, on a server (grpc/server.h) or a client (grpc/channel.h). */
#pragma once

#include <grpc/status.h>

#include "grpc/message.h"

typedef struct ac_grpc_call ac_grpc_call;

typedef enum {
    AC_GRPC_DONE,
    AC_GRPC_TIMEOUT,   /* Nothing is lost; try again. */
    AC_GRPC_CLOSED,    /* The peer has no more to send, or the call is over. */
    AC_GRPC_MALFORMED, /* The message was refused, and `error` says why. */
} ac_grpc_io;

/* Waits for a stream's next message, for ac_message_free(). One thread at a time; others may write meanwhile.
 */
AC_MUST_USE ac_grpc_io ac_grpc_read(ac_grpc_call *call, int64_t deadline_ms, ProtobufCMessage **message,
                                    ac_error *error);
/* Waits until the previous message has left, and starts sending this one. Thread-safe. */
ac_grpc_io ac_grpc_write(ac_grpc_call *call, const ProtobufCMessage *message, int64_t deadline_ms);

/* Breaks the call off with this status, which wakes its readers and writers. Thread-safe. */
void ac_grpc_cancel(ac_grpc_call *call, grpc_status_code code, const char *message);
/* Whether the call has ended: on a server, because the caller left or its deadline passed. Thread-safe. */
bool ac_grpc_is_over(ac_grpc_call *call);

/* The value of a header from the client, or of a trailer from the server once the call is over. Null if there
 * is none. It is not followed by a NUL. */
ac_bytes ac_grpc_metadata(const ac_grpc_call *call, const char *name);
