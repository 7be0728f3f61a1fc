/* The steps of a worker's run. Each leaves what it found in the items' fates; items left open run again. A
 * step that returns an error is not any event's fault. */
#pragma once

#include "consumer/engine.h"

/* Puts the existence check's answers in `answers`, one for each item of the run, and acts on them. */
AC_MUST_USE ac_status ac_worker_check(ac_worker *worker, ac_answer *answers, ac_error *error);

/* Claims the `open` items and calls the C handler in the same transaction. */
AC_MUST_USE ac_status ac_worker_call_in_transaction(ac_worker *worker, ac_items *open, ac_error *error);
AC_MUST_USE ac_status ac_worker_call_hosted(ac_worker *worker, ac_items *open, ac_error *error);

/* These go around each call of a handler. The second is false if the run was taken apart meanwhile: then only
 * `item` may still be touched, and the transaction must not commit. */
void ac_worker_enter(ac_worker *worker, ac_item *item, bool shared);
bool ac_worker_leave(ac_worker *worker);

/* Lets the keeper cancel what runs on `conn`, until this is called with NULL. */
void ac_worker_use(ac_worker *worker, PGconn *conn);
