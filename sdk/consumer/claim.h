/* The transaction that holds a worker's claims. */
#pragma once

#include "consumer/engine.h"

#define AC_CLAIM_LOCK_MS 200

typedef enum {
    AC_CLAIM_COUNTED = 1, /* First count the attempts at parked events. */
    AC_CLAIM_SHARED = 2,  /* Several calls will use it, so no one of them may wait long for anything. */
} ac_claim_flags;

/* Begins the transaction, in one round trip. Items that were claimed before become duplicates and leave
 * `items`. On failure, as after any failure in the transaction, call ac_claim_abort(). */
AC_MUST_USE ac_status ac_claim_begin(const ac_worker *worker, PGconn *conn, ac_items *items, unsigned flags,
                                     ac_error *error);
/* Commits the claims of the first `handled` items, and only those. */
AC_MUST_USE ac_status ac_claim_commit(const ac_worker *worker, PGconn *conn, const ac_items *items,
                                      size_t handled, ac_error *error);
/* Leaves the connection outside any transaction, or else abandoned. */
void ac_claim_abort(PGconn *conn);

/* Only counts the attempts at parked events. */
AC_MUST_USE ac_status ac_claim_count(const ac_worker *worker, PGconn *conn, const ac_items *items,
                                     ac_error *error);

/* False once a handler has left the transaction that was begun with AC_CLAIM_SHARED, even for a new one. */
bool ac_claim_is_still_shared(const PGconn *conn);
