/* Which SQL a caller may run. No I/O.
 *
 * Only the first words matter: PostgreSQL's extended protocol takes a single statement, and inside a
 * transaction block nothing that a statement calls can end the transaction. */
#pragma once

#include "base/error.h"

/* AC_REJECT for a statement that could end or leave the transaction, or is meant to change the session. */
AC_MUST_USE ac_status guard_check(const char *sql, ac_error *error);

/* Whether the statement looks as if it sets the role. */
bool guard_may_set_role(const char *sql);
/* False only if the statement certainly returns no rows. */
bool guard_may_return_rows(const char *sql);
