/* A bounded set of connections, opened on demand. Thread-safe. */
#pragma once

#include "pg/connect.h"

typedef struct ac_pg_pool ac_pg_pool;

/* `database` and `purpose` must outlive the pool. */
ac_pg_pool *ac_pg_pool_new(const ac_database *database, ac_pg_target target, const char *purpose,
                           size_t size);
/* Every connection must have been given back. */
void ac_pg_pool_free(ac_pg_pool *pool);

AC_MUST_USE ac_status ac_pg_pool_take(ac_pg_pool *pool, int64_t deadline_ms, PGconn **conn, ac_error *error);
/* A connection that is not usable is closed, and the idle ones with it: what broke it (a restart, a
 * switchover, a silent network) most likely broke them too. Takes NULL. */
void ac_pg_pool_give(ac_pg_pool *pool, PGconn *conn);
