/* Database connections for callers' SQL, each with the statements that it has prepared. */
#pragma once

#include <pthread.h>

#include "pg/connect.h"

enum { SESSION_PLANS = 64 };

typedef struct {
    char *sql;
    Oid *types;
    size_t type_count;
    char name[8];
} session_plan;

typedef struct session {
    PGconn *conn;
    bool direct;  /* No pooler is in between, so prepared statements last. */
    bool one_off; /* Close it after this use, though nothing is wrong with the server. */
    session_plan plans[SESSION_PLANS];
    size_t plan_count;
    int64_t first_plan_ms;
    int64_t idle_since_ms;
    struct session *prev, *next;
} session;

/* The idle sessions. Those who take them bound their number. Thread-safe. */
typedef struct {
    const ac_database *database;
    pthread_mutex_t mutex;
    session *idle;
} session_pool;

AC_MUST_USE ac_status session_take(session_pool *pool, int64_t deadline_ms, session **taken, ac_error *error);
/* A broken session is closed, and the idle ones with it: a restart or switchover has hit them too. */
void session_give(session_pool *pool, session *given);
void session_pool_clear(session_pool *pool);

/* The name under which the statement is prepared, or if `*is_new` must be now. NULL if there is no room. */
const char *session_plan_name(session *self, const char *sql, const Oid *types, size_t type_count,
                              bool *is_new);
/* Whether the plans are too old to use. The types of their parameters do not follow changes to tables. */
bool session_plans_expired(const session *self);
/* The caller deallocates them on the server. */
void session_forget_plans(session *self);
