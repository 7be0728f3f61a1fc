#include "relay/janitor.h"

#include <malloc.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "outbox/schema.h"
#include "pg/connect.h"
#include "pg/query.h"
#include "pg/value.h"

enum { MIN_INTERVAL_MS = 250, MAX_INTERVAL_MS = 10000, TIMEOUT_MS = 60000, CHUNK_WORTH_REPEATING = 500 };

struct janitor {
    const sidecar *owner;
    ac_bell bell;
    pthread_t thread;
    PGconn *conn;
    int64_t renewing_since_ms;
};

/* Each deletes a small chunk of what is older than a setting, and returns its size. */
static const struct {
    const char *sql;
    size_t keep_ms;
} expiries[] = {
    {"select aftercommit.expire_events($1)", offsetof(config, retention_ms)},
    {"select aftercommit.expire_requests($1)", offsetof(config, idempotency_retention_ms)},
};

static int64_t keep_ms_of(const config *settings, size_t expiry) {
    return *(const int64_t *)((const char *)settings + expiries[expiry].keep_ms);
}

static ac_status call(janitor *self, const ac_pg_statement *statement, PGresult **rows, ac_error *error) {
    return ac_pg_transact(self->conn, statement, ac_now_ms() + TIMEOUT_MS, rows, error);
}

static ac_status tidy(janitor *self, ac_error *error) {
    const config *settings = self->owner->settings;
    AC_TRY(ac_pg_reconnect(&self->owner->database, AC_PG_PRIMARY, "aftercommit janitor", &self->conn, error));
    ac_buffer registration = {0};
    schema_registration(settings, &registration);
    ac_status status = call(self, AC_PG_PLAIN(registration.data), NULL, error);
    ac_buffer_free(&registration);
    AC_TRY(status);
    /* After an outage, the other sidecars get their full time to renew their topics too. */
    bool may_disown = ac_now_ms() - self->renewing_since_ms >= settings->topic_grace_ms;
    return call(self,
                AC_PG_SQL("select aftercommit.tidy($1)",
                          may_disown ? AC_PG_INT(settings->topic_grace_ms) : AC_PG_TEXT(NULL)),
                NULL, error);
}

/* Rests as long as it works, so that a day's rows expiring at once take at most half a core. */
static ac_status expire(janitor *self, int64_t until_ms, ac_error *error) {
    for (bool more = true; more && ac_left_ms(until_ms);) {
        int64_t started_ms = ac_now_ms();
        more = false;
        for (size_t i = 0; i < AC_COUNT(expiries); i++) {
            PGresult *rows;
            AC_TRY(call(self, AC_PG_SQL(expiries[i].sql, AC_PG_INT(keep_ms_of(self->owner->settings, i))),
                        &rows, error));
            more |= ac_pg_int(rows, 0, 0) >= CHUNK_WORTH_REPEATING;
            PQclear(rows);
        }
        more = more && ac_bell_wait(&self->bell, ac_now_ms() - started_ms);
    }
    return AC_OK;
}

static void *work(void *argument) {
    janitor *self = argument;
    const config *settings = self->owner->settings;
    int64_t interval_ms = AC_MIN(settings->topic_grace_ms / 4, MAX_INTERVAL_MS);
    for (size_t i = 0; i < AC_COUNT(expiries); i++)
        interval_ms = AC_MAX(AC_MIN(interval_ms, keep_ms_of(settings, i) / 4), MIN_INTERVAL_MS);
    for (int64_t due_ms = ac_now_ms() + interval_ms; ac_bell_wait(&self->bell, ac_left_ms(due_ms));) {
        due_ms = ac_now_ms() + interval_ms;
        /* Each new Kafka client has threads of its own, whose heaps would otherwise stay at their peak. */
        malloc_trim(0);
        ac_error error;
        if (tidy(self, &error) == AC_OK && expire(self, due_ms, &error) == AC_OK)
            continue;
        self->renewing_since_ms = ac_now_ms();
        ac_wrap(&error, "could not clean up");
        ac_log_error(self->owner->online ? AC_LOG_WARNING : AC_LOG_DEBUG, &error);
    }
    PQfinish(self->conn);
    return NULL;
}

janitor *janitor_start(const sidecar *owner) {
    janitor *self = ac_alloc(1, sizeof *self);
    *self = (janitor){.owner = owner, .bell = AC_BELL_INIT, .renewing_since_ms = ac_now_ms()};
    self->thread = ac_thread_start("janitor", work, self);
    return self;
}

void janitor_stop(janitor *self) {
    ac_bell_close(&self->bell);
    pthread_join(self->thread, NULL);
    free(self);
}
