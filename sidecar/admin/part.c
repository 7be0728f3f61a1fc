/* The HTTP server for probes. */
#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <event2/thread.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/sidecar.h"

typedef struct {
    struct event_base *loop;
    struct evhttp *http;
    pthread_t thread;
} admin;

static void reply(struct evhttp_request *request, int code, const char *text) {
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", "text/plain");
    evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n", text);
    evhttp_send_reply(request, code, NULL, NULL);
}

static void serve_health(struct evhttp_request *request, void *owner) {
    (void)owner;
    reply(request, HTTP_OK, "alive");
}

static void serve_readiness(struct evhttp_request *request, void *owner) {
    bool ready = sidecar_is_ready(owner);
    reply(request, ready ? HTTP_OK : HTTP_SERVUNAVAIL, ready ? "ready" : "not ready");
}

static void *serve(void *loop) {
    event_base_dispatch(loop);
    return NULL;
}

static void admin_free(admin *self) {
    evhttp_free(self->http);
    event_base_free(self->loop);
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
    self->loop = event_base_new();
    self->http = evhttp_new(self->loop);
    evhttp_set_timeout(self->http, 30);
    evhttp_set_max_headers_size(self->http, 16384);
    evhttp_set_max_body_size(self->http, 0);
    evhttp_set_cb(self->http, "/healthz", serve_health, owner);
    evhttp_set_cb(self->http, "/readyz", serve_readiness, owner);
    if (listen_on(self, place, error) != AC_OK) {
        admin_free(self);
        return AC_FATAL;
    }
    self->thread = ac_thread_start("admin", serve, self->loop);
    *state = self;
    return AC_OK;
}

static void stop(void *state) {
    admin *self = state;
    if (!self)
        return;
    event_base_loopexit(self->loop, NULL);
    pthread_join(self->thread, NULL);
    admin_free(self);
}

const part admin_part = {.stage = STAGE_ADMIN, .start = start, .stop = stop};
