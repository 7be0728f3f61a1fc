/* Opening connections to PostgreSQL. A connection belongs to one thread at a time; close it with PQfinish().
 */
#pragma once

#include <libpq-fe.h>

#include "base/error.h"

typedef enum {
    AC_PG_PRIMARY,
    AC_PG_PRIMARY_READER, /* The primary, also as a role that may only read. */
    AC_PG_ANY_SERVER,
} ac_pg_target;

/* Reads the secrets and resolves the host anew. `purpose` shows in pg_stat_activity. The connection speaks
 * UTF-8, is non-blocking (use pg/query.h) and prints no notices. */
AC_MUST_USE ac_status ac_pg_connect(const ac_database *database, ac_pg_target target, const char *purpose,
                                    PGconn **conn, ac_error *error);

/* Whether the connection is alive, idle and outside any transaction. False for NULL. */
bool ac_pg_is_usable(PGconn *conn);

/* For a loop that keeps one connection: leaves a usable `*conn` alone, and replaces any other. */
AC_MUST_USE ac_status ac_pg_reconnect(const ac_database *database, ac_pg_target target, const char *purpose,
                                      PGconn **conn, ac_error *error);

/* Makes the connection unusable at once, without waiting for the server. */
void ac_pg_abandon(PGconn *conn);
