/* The HTTP server for probes, status, metrics and the console. Its loop never waits for the database. */
#include <errno.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <event2/thread.h>
#include <stdlib.h>
#include <string.h>

#include "admin/api.h"
#include "admin/reports.h"
#include "base/embedded.h"

typedef struct {
    sidecar *owner;
    struct event_base *loop;
    struct evhttp *http;
    pthread_t thread;
    desk *reports;
    desk *api;
} admin;

extern const ac_embedded console_files[];

static void serve_file(struct evhttp_request *request, const char *path) {
    static const ac_pair types[] = {{".html", "text/html; charset=utf-8"},
                                    {".css", "text/css; charset=utf-8"},
                                    {".js", "text/javascript; charset=utf-8"},
                                    {".svg", "image/svg+xml"}};
    const char *name = strcmp(path, "/") == 0 ? "index.html" : path + (*path == '/');
    for (const ac_embedded *file = console_files; file->name; file++) {
        for (size_t i = 0; strcmp(file->name, name) == 0 && i < AC_COUNT(types); i++) {
            if (strstr(name, types[i].name)) {
                http_reply(request, HTTP_OK, types[i].value, (ac_bytes){file->data, file->size});
                return;
            }
        }
    }
    http_reply_text(request, HTTP_NOTFOUND, "not found\n");
}

static void dispatch(struct evhttp_request *request, void *argument) {
    admin *self = argument;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    path = path ? path : "";
    const void *report = reports_route(path);
    if (strcmp(path, "/healthz") == 0)
        http_reply_text(request, HTTP_OK, "alive\n");
    else if (strcmp(path, "/readyz") == 0 && sidecar_is_ready(self->owner))
        http_reply_text(request, HTTP_OK, "ready\n");
    else if (strcmp(path, "/readyz") == 0)
        http_reply_text(request, HTTP_SERVUNAVAIL, "not ready\n");
    else if (report)
        desk_submit(self->reports, exchange_new(request, report));
    else if (strncmp(path, "/api/", strlen("/api/")) == 0)
        api_receive(self->api, self->owner->settings, path + strlen("/api/"), request);
    else
        serve_file(request, path);
}

static void *serve(void *loop) {
    event_base_dispatch(loop);
    return NULL;
}

static void admin_free(admin *self) {
    evhttp_free(self->http);
    event_base_free(self->loop);
    desk_free(self->reports);
    desk_free(self->api);
    free(self);
}

static ac_status listen_on(admin *self, const char *place, ac_error *error) {
    struct sockaddr_storage address;
    int size = sizeof address;
    if (evutil_parse_sockaddr_port(place, (struct sockaddr *)&address, &size) != 0)
        return ac_fail(error, AC_FATAL, "admin.listen: \"%s\" is not an address such as 127.0.0.1:9464",
                       place);
    struct evconnlistener *listener = evconnlistener_new_bind(
        self->loop, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE, -1,
        (struct sockaddr *)&address, size);
    if (!listener) {
        ac_fail(error, AC_FATAL, "could not listen on %s: %s", place, strerror(errno));
        return ac_hint(error, "set AFTERCOMMIT_ADMIN_LISTEN to another address, or to off");
    }
    evhttp_bind_listener(self->http, listener);
    return AC_OK;
}

static ac_status start(sidecar *owner, void **state, ac_error *error) {
    const char *place = owner->settings->admin_listen;
    if (!place || strcasecmp(place, "off") == 0)
        return AC_OK;
    evthread_use_pthreads();
    admin *self = ac_alloc(1, sizeof *self);
    self->owner = owner;
    self->loop = event_base_new();
    self->http = evhttp_new(self->loop);
    evhttp_set_timeout(self->http, 30);
    evhttp_set_max_headers_size(self->http, 16384);
    evhttp_set_max_body_size(self->http, 65536);
    evhttp_set_allowed_methods(self->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_POST);
    evhttp_set_gencb(self->http, dispatch, self);
    if (listen_on(self, place, error) != AC_OK) {
        admin_free(self);
        return AC_FATAL;
    }
    self->reports = reports_open(owner);
    self->api = api_open(owner->settings);
    self->thread = ac_thread_start("admin", serve, self->loop);
    *state = self;
    return AC_OK;
}

static void stop(void *state) {
    admin *self = state;
    if (!self)
        return;
    desk_stop(self->reports);
    desk_stop(self->api);
    event_base_loopexit(self->loop, NULL);
    pthread_join(self->thread, NULL);
    admin_free(self);
}

const part admin_part = {.stage = STAGE_ADMIN, .check = api_check_settings, .start = start, .stop = stop};
