/* What a sidecar does for operators in the background: digests, samples and scheduled reconciles. The
 * database decides whose turn it is. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "operate/json.h"
#include "operate/reconcile.h"
#include "runtime/sidecar.h"

enum {
    UPKEEP_TIMEOUT_MS = 120000,
    FIRST_TURN_MS = 1000,
    RETRY_MS = 5000,
    MAX_SCHEDULE_POLL_MS = 5000,
    SILENCE_MS = 30000
};

typedef struct worker {
    struct worker *next;
    const sidecar *owner;
    const reconcile_settings *reconcile; /* NULL for the upkeep. */
    session database;
    pthread_t thread;
} worker;

static void complain(worker *self, const ac_error *error) {
    bool expected = !self->owner->online || ac_bell_is_closed(&self->database.bell);
    ac_log_error(expected ? AC_LOG_DEBUG : AC_LOG_WARNING, error);
}

/* Each of these two takes a turn, and returns how long to wait for the next. */
static int64_t keep_up(worker *self) {
    const config *settings = self->owner->settings;
    json_t *rest_ms = NULL;
    ac_error error;
    if (session_ask(&self->database,
                    AC_PG_SQL("select aftercommit.op_upkeep($1, $2)", AC_PG_INT(settings->retention_ms),
                              AC_PG_BOOL(settings->search_digests)),
                    &rest_ms, &error) != AC_OK) {
        ac_wrap(&error, "could not update the search digests and charts");
        complain(self, &error);
        return RETRY_MS;
    }
    int64_t pause_ms = json_integer_value(rest_ms);
    json_decref(rest_ms);
    return pause_ms;
}

static int64_t reconcile_if_due(worker *self) {
    const reconcile_settings *job = self->reconcile;
    json_t *answer = NULL;
    ac_error error;
    ac_status status =
        session_ask(&self->database,
                    AC_PG_SQL("select aftercommit.op_reconcile_due($1, $2, $3)", AC_PG_TEXT(job->name),
                              AC_PG_INT(job->every_ms), AC_PG_INT(job->timeout_ms + SILENCE_MS)),
                    &answer, &error);
    if (status == AC_OK && json_is_true(answer))
        status = operate_reconcile(&self->database, job, &answer, &error);
    if (status != AC_OK) {
        /* PostgreSQL's messages about data quote it. */
        if (strncmp(error.sqlstate, "22", 2) == 0)
            ac_fail(&error, status, "the query met a value that it cannot use");
        ac_wrap(&error, "could not reconcile \"%s\"", job->name);
        complain(self, &error);
    } else if (json_int_at(answer, "emitted") || json_int_at(answer, "refused")) {
        ac_log(json_int_at(answer, "refused") ? AC_LOG_WARNING : AC_LOG_INFO,
               "reconciled \"%s\": %" PRId64 " emitted, %" PRId64 " refused", job->name,
               json_int_at(answer, "emitted"), json_int_at(answer, "refused"));
    }
    json_decref(answer);
    session_close(&self->database);
    return AC_MIN(job->every_ms / 4 + 1, MAX_SCHEDULE_POLL_MS);
}

static void *work(void *argument) {
    worker *self = argument;
    for (int64_t pause_ms = self->reconcile ? 0 : FIRST_TURN_MS;
         ac_bell_wait(&self->database.bell, pause_ms);)
        pause_ms = self->reconcile ? reconcile_if_due(self) : keep_up(self);
    session_close(&self->database);
    return NULL;
}

static worker *hire(const sidecar *owner, const reconcile_settings *reconcile, worker *others) {
    worker *self = ac_alloc(1, sizeof *self);
    *self = (worker){.next = others, .owner = owner, .reconcile = reconcile};
    session_init(&self->database, owner->settings, reconcile ? "aftercommit schedule" : "aftercommit upkeep",
                 UPKEEP_TIMEOUT_MS);
    self->thread = ac_thread_start(reconcile ? "reconcile" : "upkeep", work, self);
    return self;
}

static ac_status start(sidecar *owner, void **state, ac_error *) {
    worker *workers = hire(owner, NULL, NULL);
    const reconcile_settings *jobs = owner->settings->reconciles.items;
    for (size_t i = 0; i < owner->settings->reconciles.count; i++)
        if (jobs[i].every_ms)
            workers = hire(owner, &jobs[i], workers);
    *state = workers;
    return AC_OK;
}

static void stop(void *state) {
    for (worker *each = state, *next; each; each = next) {
        next = each->next;
        session_interrupt(&each->database);
        pthread_join(each->thread, NULL);
        free(each);
    }
}

const part operate_part = {.stage = STAGE_INBOX, .start = start, .stop = stop};
