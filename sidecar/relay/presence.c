#include "relay/presence.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/log.h"
#include "base/random.h"
#include "outbox/schema.h"
#include "pg/connect.h"
#include "pg/query.h"
#include "pg/value.h"

enum { MAX_INTERVAL_MS = 1000, FAREWELL_TIMEOUT_MS = 1000, STUCK_MARGIN_MS = 10000 };

static const char *const state_names[] = {"following", "recovering", "leading", "failing", "stopped"};

typedef struct {
    relay_state state;
    ac_error why;
    int64_t term;
    int64_t beat;
    int64_t floor;
    int64_t moved_ms; /* When the relay's thread last showed life. */
} report;

struct presence {
    sidecar *owner;
    char id[RELAY_ID_SIZE];
    char *host;
    ac_bell bell;
    pthread_t thread;
    pthread_mutex_t mutex;
    report current;
};

/* Every wait of the relay has a deadline. Should a library overrun one, another sidecar gets its turn. */
static bool must_let_go(presence *self, const report *seen) {
    const config *settings = self->owner->settings;
    int64_t still_ms = ac_now_ms() - seen->moved_ms;
    if (seen->term && seen->beat >= 0 &&
        still_ms > 3 * settings->relay_timeout_ms + 2 * settings->lease_ms + STUCK_MARGIN_MS) {
        ac_error why;
        ac_fail(&why, AC_RETRY, "a call to Kafka has hung for %d s", (int)(still_ms / 1000));
        presence_enter(self, RELAY_FAILING, &why);
        return true;
    }
    return self->owner->stop_deadline_ms && !ac_left_ms(self->owner->stop_deadline_ms);
}

static ac_status send_heartbeat(presence *self, PGconn **conn, ac_error *error) {
    AC_TRY(ac_pg_reconnect(&self->owner->database, AC_PG_PRIMARY, "aftercommit heartbeat", conn, error));
    pthread_mutex_lock(&self->mutex);
    report sent = self->current;
    pthread_mutex_unlock(&self->mutex);
    PGresult *rows;
    ac_status status = ac_pg_transact(
        *conn,
        AC_PG_SQL("select aftercommit.heartbeat($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
                  AC_PG_TEXT(self->id), AC_PG_TEXT(self->host), AC_PG_TEXT(AFTERCOMMIT_VERSION),
                  AC_PG_INT(schema_outbox_version()), AC_PG_TEXT(state_names[sent.state]),
                  AC_PG_TEXT(sent.why.message), AC_PG_TEXT(sent.why.hint),
                  AC_PG_INT(sent.beat < 0 ? 0 : sent.term), AC_PG_INT(sent.beat), AC_PG_INT(sent.floor),
                  AC_PG_BOOL(must_let_go(self, &sent))),
        ac_now_ms() + self->owner->settings->relay_timeout_ms, &rows, error);
    /* Any failure ends the term: after a switchover, the relay's own connection may notice nothing. */
    pthread_mutex_lock(&self->mutex);
    if (self->current.term == sent.term)
        self->current.beat = !rows || PQgetisnull(rows, 0, 0) ? -1 : ac_pg_int(rows, 0, 0);
    pthread_mutex_unlock(&self->mutex);
    PQclear(rows);
    return status;
}

static void *keep_up(void *argument) {
    presence *self = argument;
    int64_t interval_ms = AC_MIN(self->owner->settings->lease_ms / 3, MAX_INTERVAL_MS);
    PGconn *conn = NULL;
    ac_error error;
    int failures = 0;
    do {
        bool online = send_heartbeat(self, &conn, &error) == AC_OK;
        failures = online ? 0 : failures + 1;
        if (atomic_exchange(&self->owner->online, online) != online) {
            if (online)
                ac_log(AC_LOG_INFO, "the database takes writes again");
            else
                ac_log(AC_LOG_WARNING, "not ready: %s", error.message);
        }
    } while (
        ac_bell_wait(&self->bell, failures ? ac_backoff_ms(failures, 50, MAX_INTERVAL_MS) : interval_ms));
    if (ac_pg_is_usable(conn) &&
        ac_pg_transact(conn, AC_PG_SQL("delete from aftercommit.sidecar where id = $1", AC_PG_TEXT(self->id)),
                       ac_now_ms() + FAREWELL_TIMEOUT_MS, NULL, &error) != AC_OK)
        ac_log_error(AC_LOG_DEBUG, &error);
    PQfinish(conn);
    return NULL;
}

presence *presence_start(sidecar *owner) {
    presence *self = ac_alloc(1, sizeof *self);
    *self = (presence){.owner = owner, .bell = AC_BELL_INIT, .mutex = PTHREAD_MUTEX_INITIALIZER};
    ac_random_hex(RELAY_ID_SIZE / 2, self->id);
    self->host = ac_host_name();
    self->thread = ac_thread_start("heartbeat", keep_up, self);
    return self;
}

void presence_stop(presence *self) {
    ac_bell_close(&self->bell);
    pthread_join(self->thread, NULL);
    free(self->host);
    free(self);
}

const char *presence_id(const presence *self) {
    return self->id;
}

void presence_enter(presence *self, relay_state state, const ac_error *why) {
    ac_error reason = why ? *why : (ac_error){0};
    pthread_mutex_lock(&self->mutex);
    bool changed = self->current.state != state || strcmp(self->current.why.message, reason.message) != 0;
    self->current.state = state;
    self->current.why = reason;
    pthread_mutex_unlock(&self->mutex);
    if (!changed)
        return;
    ac_bell_ring(&self->bell);
    if (why)
        ac_wrap(&reason, "the relay is %s", state_names[state]);
    else
        ac_fail(&reason, AC_OK, "the relay is %s", state_names[state]);
    ac_log_error(state == RELAY_STOPPED   ? AC_LOG_ERROR
                 : state == RELAY_FAILING ? AC_LOG_WARNING
                                          : AC_LOG_INFO,
                 &reason);
}

void presence_set_term(presence *self, int64_t term_no) {
    pthread_mutex_lock(&self->mutex);
    self->owner->leading = term_no != 0;
    self->current.term = term_no;
    self->current.beat = 0;
    self->current.moved_ms = ac_now_ms();
    self->current.floor = -INT64_MAX;
    pthread_mutex_unlock(&self->mutex);
}

void presence_set_floor(presence *self, int64_t floor) {
    pthread_mutex_lock(&self->mutex);
    self->current.floor = floor;
    pthread_mutex_unlock(&self->mutex);
}

int64_t presence_beat(presence *self) {
    pthread_mutex_lock(&self->mutex);
    int64_t beat = self->current.beat;
    self->current.moved_ms = ac_now_ms();
    pthread_mutex_unlock(&self->mutex);
    return beat;
}
