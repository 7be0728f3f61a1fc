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
/* For one that also has `cancel_ids`. */
#define WORK_WITH_CANCELS_OF(message)                                                                        \
    ((work){(message)->statements, (message)->n_statements, (message)->events, (message)->n_events,          \
            (message)->cancel_ids, (message)->n_cancel_ids})

/* AC_REJECT, with a message that names the field, unless the work is well-formed and its SQL is allowed. */
AC_MUST_USE ac_status request_check_work(const work *order, ac_error *error);

/* The same for whole requests. */
AC_MUST_USE ac_status request_check_commit(const Aftercommit__V1__CommitRequest *request, ac_error *error);
AC_MUST_USE ac_status request_check_step(const Aftercommit__V1__TransactRequest *request, ac_error *error);
/* Leaves the items to request_check_work(), so that those before a bad one can commit. */
AC_MUST_USE ac_status request_check_import(const Aftercommit__V1__ImportRequest *first, ac_error *error);
