/* Running a caller's statements and events in a transaction that another part of the sidecar controls. */
#pragma once

#include <libpq-fe.h>

#include "rpc/request.h"

/* `order` has passed request_check_work(), and `conn` is inside a transaction, which the caller rolls back
 * after a failure. Ring `sidecar.committed` after committing events. */
AC_MUST_USE ac_status work_apply(PGconn *conn, const work *order, int64_t deadline_ms, ac_error *error);

/* Clears the session state that callers' statements may have left. Call it once the transaction has ended. A
 * connection that cannot be cleared is abandoned. */
void work_forget(PGconn *conn, int64_t deadline_ms);
