/* Finds out when another service claims one of this one's topics. Only the leader looks, on a thread of its
 * own, so nothing here holds up the start or publishing. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "ownership/claim.h"
#include "ownership/registry.h"
#include "pg/connect.h"
#include "pg/query.h"
#include "pg/value.h"
#include "runtime/sidecar.h"

enum {
    TIMEOUT_MS = 5000,
    FOLLOWER_POLL_MS = 1000,
    INTERVALS_AFTER_REFUSAL = 12,
    MAX_CLAIM_MS = 2 * 86400000,
};

typedef struct {
    const sidecar *owner;
    ac_bell bell;
    pthread_t thread;
    PGconn *conn;
    registry owners;
    json_t *conflicts;  /* As last logged. */
    int64_t restore_ms; /* When to write the notices again though nothing has changed; old ones expire. */
    bool refused;
} watcher;

static void log_changes(json_t *before, json_t *now) {
    const char *service;
    json_t *message;
    json_object_foreach (now, service, message) {
        if (!json_equal(json_object_get(before, service), message))
            ac_log(AC_LOG_WARNING, "%s", json_string_value(message));
    }
    json_object_foreach (before, service, message) {
        if (!json_object_get(now, service))
            ac_log(AC_LOG_INFO, "the conflict over topics with service \"%s\" has ended", service);
    }
}

static ac_status tell(watcher *self, const json_t *topics, ac_error *error) {
    json_t *conflicts =
        claim_conflicts(self->owners.claims, self->owner->settings->source, topics, ac_wall_us() / 1000);
    if (!json_equal(conflicts, self->conflicts))
        self->restore_ms = 0;
    log_changes(self->conflicts, conflicts);
    json_decref(self->conflicts);
    self->conflicts = conflicts;
    if (ac_left_ms(self->restore_ms))
        return AC_OK;
    char *text = json_dumps(conflicts, JSON_COMPACT);
    ac_status status =
        ac_pg_transact(self->conn, AC_PG_SQL("select aftercommit.report_conflicts($1)", AC_PG_TEXT(text)),
                       ac_now_ms() + TIMEOUT_MS, NULL, error);
    free(text);
    self->restore_ms = status == AC_OK ? ac_now_ms() + MAX_CLAIM_MS : 0;
    return status == AC_OK ? AC_OK : AC_RETRY;
}

/* A claim outlives its sidecars as long as their topics would stay owned, and is renewed half-way. */
static ac_status renew(watcher *self, const char *key, json_t *topics, ac_error *error) {
    const config *settings = self->owner->settings;
    int64_t life_ms =
        AC_MAX(AC_MIN(settings->topic_grace_ms, MAX_CLAIM_MS), 4 * settings->ownership_interval_ms);
    int64_t now_ms = ac_wall_us() / 1000;
    if (claim_is_current(json_object_get(self->owners.claims, key), topics, now_ms + life_ms / 2))
        return AC_OK;
    json_int_t expires_ms = now_ms + life_ms;
    json_t *claim =
        json_pack("{ss sO sI}", "service", settings->source, "topics", topics, "expires_ms", expires_ms);
    ac_status status = registry_write(&self->owners, key, claim, error);
    json_decref(claim);
    return status;
}

static ac_status compare(watcher *self, const char *key, json_t *topics, ac_error *error) {
    /* With nothing to claim and nothing to withdraw, Kafka is left alone. */
    if (!json_array_size(topics) && !self->owners.claims)
        return tell(self, topics, error);
    AC_TRY(registry_read(&self->owners, error));
    AC_TRY(tell(self, topics, error));
    AC_TRY(renew(self, key, topics, error));
    if (!json_array_size(topics))
        registry_close(&self->owners);
    return AC_OK;
}

static ac_status look(watcher *self, ac_error *error) {
    PGresult *rows;
    if (ac_pg_reconnect(&self->owner->database, AC_PG_PRIMARY, "aftercommit ownership", &self->conn, error) !=
            AC_OK ||
        ac_pg_transact(
            self->conn,
            AC_PG_PLAIN(
                "select concat(source, '/', id), aftercommit.claimed_topics() from aftercommit.outbox"),
            ac_now_ms() + TIMEOUT_MS, &rows, error) != AC_OK)
        return AC_RETRY; /* The relay reports the database's troubles. */
    json_t *topics = json_loads(ac_pg_text(rows, 0, 1), 0, NULL);
    ac_status status = compare(self, ac_pg_text(rows, 0, 0), topics, error);
    json_decref(topics);
    PQclear(rows);
    return status;
}

/* Returns how long to pause. */
static int64_t take_turn(watcher *self) {
    const config *settings = self->owner->settings;
    ac_error error;
    ac_status status = look(self, &error);
    if (status == AC_OK)
        return settings->ownership_interval_ms;
    registry_close(&self->owners);
    ac_wrap(&error, "could not look for other owners of this service's topics");
    ac_hint(&error,
            "publishing is not affected. Have topic \"%s\" created and grant Read and Write on it, or "
            "set ownership.topic to off",
            settings->ownership_topic);
    bool refused = status == AC_REJECT;
    ac_log_error(refused && !self->refused ? AC_LOG_WARNING : AC_LOG_DEBUG, &error);
    self->refused |= refused;
    return settings->ownership_interval_ms * (refused ? INTERVALS_AFTER_REFUSAL : 1);
}

static void rest(watcher *self) {
    registry_close(&self->owners);
    PQfinish(self->conn);
    self->conn = NULL;
    self->restore_ms = 0;
}

static void *watch(void *argument) {
    watcher *self = argument;
    int64_t poll_ms = AC_MIN(self->owner->settings->ownership_interval_ms, FOLLOWER_POLL_MS);
    for (int64_t pause_ms = poll_ms; ac_bell_wait(&self->bell, pause_ms);) {
        bool leading = self->owner->leading;
        if (!leading)
            rest(self);
        pause_ms = leading ? take_turn(self) : poll_ms;
    }
    rest(self);
    return NULL;
}

static ac_status start(sidecar *owner, void **state, ac_error *) {
    const char *topic = owner->settings->ownership_topic;
    if (!topic || strcasecmp(topic, "off") == 0)
        return AC_OK;
    watcher *self = *state = ac_alloc(1, sizeof *self);
    *self = (watcher){
        .owner = owner, .bell = AC_BELL_INIT, .owners = {.options = &owner->kafka, .topic_name = topic}};
    self->thread = ac_thread_start("ownership", watch, self);
    return AC_OK;
}

static void stop(void *state) {
    watcher *self = state;
    if (!self)
        return;
    ac_bell_close(&self->bell);
    pthread_join(self->thread, NULL);
    json_decref(self->conflicts);
    free(self);
}

const part ownership_part = {.stage = STAGE_RELAY, .start = start, .stop = stop};
