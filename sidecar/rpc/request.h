/* Checking what callers send, before any of it reaches the database. No I/O. */
#pragma once

#include "aftercommit/v1/outbox.pb-c.h"
#include "base/error.h"

/* The statements and events of one message, borrowed from it. */
typedef struct {
    Aftercommit__V1__Statement **statements;
    size_t statement_count;
    Aftercommit__V1__Event **events;
    size_t event_count;
    char **cancel_ids;
    size_t cancel_count;
} work;

/* For any message with the fields `statements` and `events`. */
#define WORK_OF(message)                                                                                     \
    ((work){(message)->statements, (message)->n_statements, (message)->events, (message)->n_events, NULL, 0})

/* AC_REJECT, with a message that names the field, unless the work is well-formed and its SQL is allowed. */
AC_MUST_USE ac_status request_check_work(const work *order, ac_error *error);
