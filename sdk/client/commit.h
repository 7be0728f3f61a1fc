/* One Commit call. */
#pragma once

#include "client/encode.h"
#include "client/result.h"

/* Fills `result`, whose message the caller frees. */
AC_MUST_USE ac_status ac_commit_call(ac_grpc_channel *channel, const ac_encoded_work *work,
                                     const ac_commit_options *options, int64_t deadline_ms, ac_result *result,
                                     ac_error *error);
