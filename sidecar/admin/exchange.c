#include "admin/exchange.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <stdlib.h>

#include "base/text.h"
#include "operate/json.h"

/* The console may load only its own files, may not be framed, and cannot turn a string into markup. */
static const ac_pair safety_headers[] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
};

void http_reply(struct evhttp_request *request, int code, const char *content_type, ac_bytes body) {
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", content_type);
    for (size_t i = 0; i < AC_COUNT(safety_headers); i++)
        evhttp_add_header(headers, safety_headers[i].name, safety_headers[i].value);
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), body.data, body.size);
    evhttp_send_reply(request, code, NULL, NULL);
}

void http_reply_text(struct evhttp_request *request, int code, const char *text) {
    http_reply(request, code, "text/plain; charset=utf-8", ac_text_bytes(text));
}

exchange *exchange_new(struct evhttp_request *request, const void *route) {
    exchange *self = ac_alloc(1, sizeof *self);
    self->loop = evhttp_connection_get_base(evhttp_request_get_connection(request));
    self->request = request;
    self->route = route;
    return self;
}

/* libevent keeps a request whose client has gone until it is answered. */
static void deliver(evutil_socket_t, short, void *argument) {
    exchange *self = argument;
    http_reply(self->request, self->code, self->content_type, ac_text_bytes(self->body));
    json_decref(self->arguments);
    free(self->actor);
    free(self->body);
    free(self);
}

void exchange_answer(exchange *self, int code, const char *content_type, char *body) {
    self->code = code;
    self->content_type = content_type;
    self->body = body;
    event_base_once(self->loop, -1, EV_TIMEOUT, deliver, self, NULL);
}

void exchange_answer_json(exchange *self, int code, const json_t *value) {
    exchange_answer(self, code, "application/json", json_write(value, false));
}

void exchange_fail(exchange *self, int code, const ac_error *error) {
    json_t *body = json_pack("{ss ss}", "error", error->message, "hint", error->hint);
    exchange_answer_json(self, code, body);
    json_decref(body);
}
