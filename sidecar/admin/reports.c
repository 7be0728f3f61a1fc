#include "admin/reports.h"

#include <string.h>

#include "admin/metrics.h"
#include "operate/status.h"

enum { TIMEOUT_MS = 4000, HISTORY_SECONDS = 3600, REST_MS = 20 };

/* One reading serves all who wait, so any number of them cost the database one query at a time. */
typedef struct {
    session *database;
    const sidecar *owner;
    json_t *status;
    json_t *history;
} reading;

typedef struct {
    const char *path;
    void (*answer)(reading *self, exchange *request);
} route;

static const json_t *status_of(reading *self) {
    ac_error error;
    if (!self->status && operate_status(self->database, &self->status, &error) != AC_OK)
        self->status = status_unknown(self->owner->settings, &error);
    return self->status;
}

static void answer_status(reading *self, exchange *request) {
    const json_t *status = status_of(self);
    exchange_answer_json(request, status_is_delivering(status) ? HTTP_OK : HTTP_SERVUNAVAIL, status);
}

static void answer_history(reading *self, exchange *request) {
    ac_error error;
    if (!self->history && operate_history(self->database, HISTORY_SECONDS, &self->history, &error) != AC_OK)
        self->history = json_null();
    exchange_answer_json(request, json_is_null(self->history) ? HTTP_SERVUNAVAIL : HTTP_OK, self->history);
}

static void answer_metrics(reading *self, exchange *request) {
    ac_buffer text = {0};
    metrics_write(status_of(self), self->owner->settings->source, sidecar_is_ready(self->owner), &text);
    exchange_answer(request, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", text.data);
}

static const route routes[] = {
    {"/statusz", answer_status}, {"/statusz/history", answer_history}, {"/metrics", answer_metrics}};

const void *reports_route(const char *path) {
    for (size_t i = 0; i < AC_COUNT(routes); i++)
        if (strcmp(routes[i].path, path) == 0)
            return &routes[i];
    return NULL;
}

static void serve(session *database, exchange *queue, void *owner) {
    reading self = {.database = database, .owner = owner};
    for (exchange *next; queue; queue = next) {
        next = queue->next;
        ((const route *)queue->route)->answer(&self, queue);
    }
    json_decref(self.status);
    json_decref(self.history);
    ac_bell_wait(&database->bell, REST_MS);
}

desk *reports_open(sidecar *owner) {
    return desk_open(owner->settings, "aftercommit status", TIMEOUT_MS, serve, owner);
}
