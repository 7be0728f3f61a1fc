#include "admin/reports.h"

#include <string.h>

#include "base/clock.h"
#include "operate/status.h"

enum { TIMEOUT_MS = 5000 };

typedef struct {
    const char *path;
    void (*answer)(exchange *request, const json_t *status, const sidecar *owner);
} route;

static void answer_status(exchange *request, const json_t *status, const sidecar *owner) {
    (void)owner;
    exchange_answer_json(request, status_is_delivering(status) ? HTTP_OK : HTTP_SERVUNAVAIL, status);
}

static const route routes[] = {{"/statusz", answer_status}};

const void *reports_route(const char *path) {
    for (size_t i = 0; i < AC_COUNT(routes); i++)
        if (strcmp(routes[i].path, path) == 0)
            return &routes[i];
    return NULL;
}

/* One fresh reading serves all who wait, so any number of them cost the database one query at a time. */
static void serve(session *database, exchange *queue, void *context) {
    const sidecar *owner = context;
    json_t *status = NULL;
    ac_error error;
    if (operate_status(database, &status, &error) != AC_OK)
        status = status_unknown(owner->settings, &error);
    for (exchange *next; queue; queue = next) {
        next = queue->next;
        ((const route *)queue->route)->answer(queue, status, owner);
    }
    json_decref(status);
}

desk *reports_open(sidecar *owner) {
    return desk_open(owner->settings, "aftercommit status", TIMEOUT_MS, serve, owner);
}
