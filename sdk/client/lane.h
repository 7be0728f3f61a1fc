/* Threads that commit only events at the same time share one call, because a call costs more than its events.
 */
#pragma once

#include <pthread.h>

#include "client/commit.h"

typedef struct ac_rider ac_rider;

/* Start with AC_LANE_INIT. */
typedef struct {
    pthread_mutex_t mutex;
    ac_rider *waiting;
    int call_count;
} ac_lane;

#define AC_LANE_INIT ((ac_lane){.mutex = PTHREAD_MUTEX_INITIALIZER})

/* Like ac_commit_call() with the default options, for work that has only events. */
AC_MUST_USE ac_status ac_lane_commit(ac_lane *lane, ac_grpc_channel *channel, const ac_encoded_work *work,
                                     int64_t deadline_ms, ac_result *result, ac_error *error);
