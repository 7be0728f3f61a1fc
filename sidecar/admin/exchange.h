/* One HTTP request and its answer, in a form that any thread may work on. */
#pragma once

#include <event2/http.h>
#include <jansson.h>

#include "base/error.h"

typedef struct exchange {
    struct exchange *next;
    struct event_base *loop;
    struct evhttp_request *request; /* Only for the loop's thread. */
    const void *route;
    json_t *arguments;
    char *actor;
    int code;
    const char *content_type;
    char *body;
} exchange;

/* These three are for the loop's thread. */
void http_reply(struct evhttp_request *request, int code, const char *content_type, ac_bytes body);
void http_reply_text(struct evhttp_request *request, int code, const char *text);
exchange *exchange_new(struct evhttp_request *request, const void *route);

/* These have the loop send the answer, and free the exchange. This one takes over `body`. */
void exchange_answer(exchange *self, int code, const char *content_type, char *body);
void exchange_answer_json(exchange *self, int code, const json_t *value);
void exchange_fail(exchange *self, int code, const ac_error *error);
