/* Parked events, the relay's and the subscriptions' alike. */
#pragma once

#include "operate/events.h"

AC_MUST_USE ac_status operate_parked(session *self, const event_query *query, json_t **answer,
                                     ac_error *error);

typedef struct {
    const char *action; /* retry, skip or replace. */
    event_filter filter;
    bool all; /* Allows an empty filter, and an id that is parked more than once. */
    /* For replace. What is unset stays as it is. */
    ac_bytes payload;
    const char *new_key;
    setting_list drop_headers;
} mend_request;

/* The answer counts the events that `matched`, that were `changed`, and that stayed `busy` in an attempt. */
AC_MUST_USE ac_status operate_mend(session *self, const mend_request *request, json_t **answer,
                                   ac_error *error);
