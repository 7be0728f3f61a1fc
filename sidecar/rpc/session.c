#include "rpc/session.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/clock.h"
#include "pg/query.h"

enum { PLAN_LIFE_MS = 1000, PLAN_MAX_BYTES = 8192, IDLE_LIFE_MS = 60000 };

static void close_session(session *self) {
    session_forget_plans(self);
    PQfinish(self->conn);
    free(self);
}

static ac_status open_session(session_pool *pool, int64_t deadline_ms, session **opened, ac_error *error) {
    PGconn *conn;
    bool direct;
    AC_TRY(ac_pg_connect(pool->database, AC_PG_PRIMARY, "aftercommit rpc", &conn, error));
    if (ac_pg_is_direct(conn, deadline_ms, &direct, error) != AC_OK) {
        PQfinish(conn);
        return error->status;
    }
    *opened = ac_alloc(1, sizeof **opened);
    (*opened)->conn = conn;
    (*opened)->direct = direct;
    return AC_OK;
}

static session *take_idle(session_pool *pool) {
    pthread_mutex_lock(&pool->mutex);
    session *newest = pool->idle;
    if (newest)
        DL_DELETE(pool->idle, newest);
    pthread_mutex_unlock(&pool->mutex);
    return newest;
}

ac_status session_take(session_pool *pool, int64_t deadline_ms, session **taken, ac_error *error) {
    while ((*taken = take_idle(pool))) {
        if (ac_pg_is_usable((*taken)->conn))
            return AC_OK;
        close_session(*taken);
    }
    return open_session(pool, deadline_ms, taken, error);
}

void session_pool_clear(session_pool *pool) {
    for (session *idle; (idle = take_idle(pool));)
        close_session(idle);
}

/* A server that has been demoted says so with its next answer, even to a read. */
static bool is_broken(PGconn *conn) {
    const char *read_only = PQparameterStatus(conn, "default_transaction_read_only");
    return PQtransactionStatus(conn) != PQTRANS_IDLE || (read_only && strcmp(read_only, "on") == 0);
}

void session_give(session_pool *pool, session *given) {
    if (given->one_off || is_broken(given->conn)) {
        if (!given->one_off)
            session_pool_clear(pool);
        close_session(given);
        return;
    }
    given->idle_since_ms = ac_now_ms();
    pthread_mutex_lock(&pool->mutex);
    DL_PREPEND(pool->idle, given);
    session *oldest = given->prev;
    bool unneeded = given->idle_since_ms - oldest->idle_since_ms > IDLE_LIFE_MS;
    if (unneeded)
        DL_DELETE(pool->idle, oldest);
    pthread_mutex_unlock(&pool->mutex);
    if (unneeded)
        close_session(oldest);
}

const char *session_plan_name(session *self, const char *sql, const Oid *types, size_t type_count,
                              bool *is_new) {
    size_t types_size = type_count * sizeof *types;
    *is_new = false;
    for (session_plan *plan = self->plans; plan < self->plans + self->plan_count; plan++)
        if (plan->type_count == type_count && strcmp(plan->sql, sql) == 0 &&
            memcmp(plan->types, types, types_size) == 0)
            return plan->name;
    if (self->plan_count == SESSION_PLANS || strlen(sql) + types_size > PLAN_MAX_BYTES)
        return NULL;
    if (self->plan_count == 0)
        self->first_plan_ms = ac_now_ms();
    session_plan *plan = &self->plans[self->plan_count++];
    *plan = (session_plan){ac_strdup(sql), ac_alloc(type_count, sizeof *types), type_count, ""};
    memcpy(plan->types, types, types_size);
    (void)snprintf(plan->name, sizeof plan->name, "ac%hhu", (uint8_t)self->plan_count);
    *is_new = true;
    return plan->name;
}

bool session_plans_expired(const session *self) {
    return self->plan_count && ac_now_ms() - self->first_plan_ms > PLAN_LIFE_MS;
}

void session_forget_plans(session *self) {
    while (self->plan_count) {
        session_plan *plan = &self->plans[--self->plan_count];
        free(plan->sql);
        free(plan->types);
    }
}
