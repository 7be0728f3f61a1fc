/* Waiting until events have arrived. */
#pragma once

#include "operate/session.h"

typedef struct {
    int64_t timeout_ms;
    bool ignore_parked;
    setting_list subscriptions;
    bool all_subscriptions;
} wait_request;

/* Waits for what has been committed so far. If time runs out, the answer's `waiting_for` is not null. */
AC_MUST_USE ac_status operate_wait(session *self, const wait_request *request, json_t **answer,
                                   ac_error *error);
