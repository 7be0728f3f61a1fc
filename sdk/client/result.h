/* What the sidecar answered. */
#pragma once

#include "aftercommit/client.h"
#include "aftercommit/v1/outbox.pb-c.h"
#include "grpc/channel.h"

struct ac_result {
    ac_outcome outcome;
    grpc_status_code code;
    int64_t failed_statement;
    ProtobufCMessage *message;               /* Owned. */
    Aftercommit__V1__CommitResponse content; /* Borrowed from the message. */
};

/* A refusal in the SDK, until more is known. */
#define AC_RESULT_INIT ((ac_result){.code = GRPC_STATUS_INVALID_ARGUMENT, .failed_statement = -1})

/* Moves the result to the caller's `*wanted`, or frees it if that is NULL. */
void ac_result_hand_over(ac_result *result, ac_result **wanted);

/* Splits the hint off a status message. */
void ac_error_set_answer(ac_error *error, grpc_status_code code, const char *message);
/* Completes the `error` of a call that failed, from its trailers. */
ac_status ac_result_fail(ac_result *result, const ac_grpc_call *call, grpc_status_code code,
                         bool commit_was_sent, bool has_key, ac_error *error);
/* A trailer's number, or -1. */
int64_t ac_trailer_number(const ac_grpc_call *call, const char *name);

/* A value of a result. Text is followed by a NUL. */
ac_bytes ac_value_bytes(const Aftercommit__V1__Value *value);
