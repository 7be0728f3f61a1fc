/* A gRPC client. A channel is thread-safe, and reconnects by itself. */
#pragma once

#include "aftercommit/endpoint.h"
#include "grpc/call.h"

typedef struct ac_grpc_channel ac_grpc_channel;

/* Copies what it needs of `endpoint`, and does not wait for the server. */
AC_MUST_USE ac_status ac_grpc_channel_open(const ac_endpoint *endpoint, ac_grpc_channel **channel,
                                           ac_error *error);
/* Waits for the calls in progress. Takes NULL. */
void ac_grpc_channel_close(ac_grpc_channel *channel);

/* Where it connects to, for messages. */
const char *ac_grpc_channel_target(const ac_grpc_channel *channel);

typedef struct {
    const char *path; /* "/package.Service/Method", as a literal. */
    const ProtobufCMessageDescriptor *response;
    int64_t deadline_ms; /* INT64_MAX for none. Until then the call waits for the server to come up. */
    ac_pairs headers;    /* Those with a NULL value are left out. */
} ac_grpc_invocation;

/* A unary call. On success the caller frees `*response` with ac_message_free(). */
AC_MUST_USE ac_status ac_grpc_invoke(ac_grpc_channel *channel, const ac_grpc_invocation *invocation,
                                     const ProtobufCMessage *request, ProtobufCMessage **response,
                                     ac_error *error);

/* Starts a call: a unary one with a `request`, or else a stream. If `done` is given, it is called on the
 * channel's thread when the call is over, and must not block. Whoever ends up with the call frees it. */
AC_MUST_USE ac_status ac_grpc_start(ac_grpc_channel *channel, const ac_grpc_invocation *invocation,
                                    const ProtobufCMessage *request,
                                    void (*done)(ac_grpc_call *call, void *context), void *context,
                                    ac_grpc_call **call, ac_error *error);
/* Tells the server that a stream has no more messages. */
void ac_grpc_close_writes(ac_grpc_call *call);
/* Waits until the call is over, which for a stream needs all its messages read. Fills `error` unless OK. */
grpc_status_code ac_grpc_wait(ac_grpc_call *call, ac_error *error);
/* The same for a unary call, whose response the caller frees with ac_message_free(). */
grpc_status_code ac_grpc_answer(ac_grpc_call *call, ProtobufCMessage **response, ac_error *error);
/* Cancels the call unless it is over. Takes NULL. */
void ac_grpc_call_free(ac_grpc_call *call);

/* What a caller should do about a status. */
ac_status ac_grpc_status(grpc_status_code code);
