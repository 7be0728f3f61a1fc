#include "pg/pool.h"

#include <stdlib.h>

#include "base/thread.h"

struct ac_pg_pool {
    const ac_database *database;
    ac_pg_target target;
    const char *purpose;
    pthread_mutex_t mutex;
    pthread_cond_t given;
    size_t vacancies; /* How many more may be taken. */
    size_t idle_count;
    PGconn **idle;
};

ac_pg_pool *ac_pg_pool_new(const ac_database *database, ac_pg_target target, const char *purpose,
                           size_t size) {
    ac_pg_pool *pool = ac_alloc(1, sizeof *pool);
    *pool = (ac_pg_pool){.database = database,
                         .target = target,
                         .purpose = purpose,
                         .mutex = PTHREAD_MUTEX_INITIALIZER,
                         .given = PTHREAD_COND_INITIALIZER,
                         .vacancies = size,
                         .idle = ac_alloc(size, sizeof(PGconn *))};
    return pool;
}

static void close_idle(ac_pg_pool *pool) {
    while (pool->idle_count)
        PQfinish(pool->idle[--pool->idle_count]);
}

void ac_pg_pool_free(ac_pg_pool *pool) {
    if (!pool)
        return;
    close_idle(pool);
    free((void *)pool->idle);
    free(pool);
}

static void vacate(ac_pg_pool *pool, PGconn *usable) {
    pthread_mutex_lock(&pool->mutex);
    if (usable)
        pool->idle[pool->idle_count++] = usable;
    else
        close_idle(pool);
    pool->vacancies++;
    pthread_cond_signal(&pool->given);
    pthread_mutex_unlock(&pool->mutex);
}

ac_status ac_pg_pool_take(ac_pg_pool *pool, int64_t deadline_ms, PGconn **conn, ac_error *error) {
    pthread_mutex_lock(&pool->mutex);
    while (!pool->vacancies && ac_cond_wait(&pool->given, &pool->mutex, deadline_ms))
        continue;
    bool admitted = pool->vacancies > 0;
    pool->vacancies -= admitted;
    *conn = admitted && pool->idle_count ? pool->idle[--pool->idle_count] : NULL;
    pthread_mutex_unlock(&pool->mutex);
    if (!admitted)
        return ac_fail(error, AC_RETRY, "every connection to PostgreSQL stayed busy until the deadline");
    ac_status status = ac_pg_reconnect(pool->database, pool->target, pool->purpose, conn, error);
    if (status != AC_OK)
        vacate(pool, NULL);
    return status;
}

void ac_pg_pool_give(ac_pg_pool *pool, PGconn *conn) {
    if (!conn)
        return;
    bool usable = ac_pg_is_usable(conn);
    if (!usable)
        PQfinish(conn);
    vacate(pool, usable ? conn : NULL);
}
