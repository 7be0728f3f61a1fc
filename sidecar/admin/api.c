#include "admin/api.h"

#include <event2/buffer.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/log.h"
#include "operate/json.h"
#include "operate/parked.h"
#include "operate/status.h"

enum {
    TIMEOUT_MS = 20000,
    SEARCH_BUDGET_MS = 3000,
    PAGE_ROWS = 50,
    SHOWN_PAYLOAD_BYTES = 16384,
    MIN_TOKEN_SIZE = 16,
    CODE_UNAUTHORIZED = 401,
    CODE_FORBIDDEN = 403,
};

typedef struct {
    const char *name;
    const json_t *arguments;
    event_filter filter;
} call;

typedef struct {
    const char *name;
    ac_status (*run)(session *database, const call *request, json_t **answer, ac_error *error);
} route;

static ac_status find_events(session *database, const call *request, json_t **answer, ac_error *error) {
    return operate_events(database, &(event_query){request->filter, PAGE_ROWS, SHOWN_PAYLOAD_BYTES},
                          SEARCH_BUDGET_MS, answer, error);
}

static ac_status list_parked(session *database, const call *request, json_t **answer, ac_error *error) {
    return operate_parked(database, &(event_query){request->filter, PAGE_ROWS, SHOWN_PAYLOAD_BYTES}, answer,
                          error);
}

static ac_status mend(session *database, const call *request, json_t **answer, ac_error *error) {
    mend_request wish = {
        .action = request->name, .filter = request->filter, .all = json_flag_at(request->arguments, "all")};
    return operate_mend(database, &wish, answer, error);
}

static ac_status flip(session *database, const call *request, json_t **answer, ac_error *error) {
    return operate_switch(database, strcmp(request->name, "pause") == 0, request->filter.topic,
                          request->filter.subscription, answer, error);
}

static ac_status list_audit(session *database, const call *, json_t **answer, ac_error *error) {
    return operate_audit(database, PAGE_ROWS, answer, error);
}

static const route routes[] = {{"events", find_events}, {"parked", list_parked}, {"retry", mend},
                               {"skip", mend},          {"pause", flip},         {"resume", flip},
                               {"audit", list_audit}};

static void serve(session *database, exchange *queue, void *) {
    for (exchange *next; queue; queue = next) {
        next = queue->next;
        const route *chosen = queue->route;
        const char *id;
        call request = {chosen->name, queue->arguments, filter_read(queue->arguments, &id)};
        database->actor = queue->actor;
        database->dry_run = json_flag_at(queue->arguments, "dry_run");
        json_t *answer = NULL;
        ac_error error;
        ac_status status = chosen->run(database, &request, &answer, &error);
        if (status == AC_OK)
            exchange_answer_json(queue, HTTP_OK, answer);
        else
            exchange_fail(queue, status == AC_REJECT ? HTTP_BADREQUEST : HTTP_SERVUNAVAIL, &error);
        json_decref(answer);
    }
}

desk *api_open(const config *settings) {
    return desk_open(settings, "aftercommit console", TIMEOUT_MS, serve, NULL);
}

/* The caller frees `*token` whatever the outcome. It is NULL if none is set. */
static ac_status read_token(const config *settings, char **token, ac_error *error) {
    *token = NULL;
    if (ac_secret_read(settings->admin_token, token, error) != AC_OK)
        return ac_wrap(error, "admin.token");
    if (!ac_secret_is_set(settings->admin_token) || (*token && strlen(*token) >= MIN_TOKEN_SIZE))
        return AC_OK;
    ac_fail(error, AC_FATAL, "admin.token has fewer than %d characters", MIN_TOKEN_SIZE);
    return ac_hint(error, "`openssl rand -hex 16` makes one");
}

ac_status api_check_settings(const config *settings, ac_error *error) {
    char *token;
    ac_status status = read_token(settings, &token, error);
    free(token);
    return status;
}

static bool bears(const char *authorization, const char *token) {
    const size_t scheme = strlen("Bearer ");
    return authorization && strncasecmp(authorization, "Bearer ", scheme) == 0 &&
           strlen(authorization + scheme) == strlen(token) &&
           CRYPTO_memcmp(authorization + scheme, token, strlen(token)) == 0;
}

/* Returns the code to refuse with, or 0. Browsers add no token by themselves and no other origin is ever
 * allowed to send one, so other sites cannot act. */
static int authorize(const config *settings, struct evhttp_request *request, ac_error *error) {
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
    const char *site = evhttp_find_header(headers, "Sec-Fetch-Site");
    char *token;
    int code = 0;
    if (read_token(settings, &token, error) != AC_OK) {
        ac_log_error(AC_LOG_WARNING, error);
        ac_fail(error, AC_FATAL, "the sidecar cannot use its token; its log says why");
        code = HTTP_SERVUNAVAIL;
    } else if (!token) {
        ac_fail(error, AC_FATAL, "this sidecar has no token, so the console shows only the status");
        ac_hint(error, "set AFTERCOMMIT_ADMIN_TOKEN, or use the commands");
        code = CODE_FORBIDDEN;
    } else if (site && strcmp(site, "same-origin") != 0) {
        ac_fail(error, AC_REJECT, "requests from other sites are refused");
        code = CODE_FORBIDDEN;
    } else if (!bears(evhttp_find_header(headers, "Authorization"), token)) {
        ac_fail(error, AC_REJECT, "the token is missing or wrong");
        evhttp_add_header(evhttp_request_get_output_headers(request), "WWW-Authenticate", "Bearer");
        code = CODE_UNAUTHORIZED;
    }
    free(token);
    return code;
}

static int admit(const config *settings, exchange *self, ac_error *error) {
    if (!self->route || evhttp_request_get_command(self->request) != EVHTTP_REQ_POST) {
        ac_fail(error, AC_REJECT, "%s", self->route ? "use POST" : "not found");
        return self->route ? HTTP_BADMETHOD : HTTP_NOTFOUND;
    }
    int code = authorize(settings, self->request, error);
    if (code)
        return code;
    struct evbuffer *body = evhttp_request_get_input_buffer(self->request);
    self->arguments = json_loadb((const char *)evbuffer_pullup(body, -1), evbuffer_get_length(body), 0, NULL);
    return filter_check_fields(self->arguments, error) == AC_OK ? 0 : HTTP_BADREQUEST;
}

void api_receive(desk *clerk, const config *settings, const char *name, struct evhttp_request *request) {
    const route *chosen = NULL;
    for (size_t i = 0; i < AC_COUNT(routes); i++)
        if (strcmp(routes[i].name, name) == 0)
            chosen = &routes[i];
    exchange *self = exchange_new(request, chosen);
    ac_error error;
    int code = admit(settings, self, &error);
    if (code) {
        exchange_fail(self, code, &error);
        return;
    }
    char *address;
    ev_uint16_t port;
    evhttp_connection_get_peer(evhttp_request_get_connection(request), &address, &port);
    self->actor = ac_format("console from %s", address);
    desk_submit(clerk, self);
}
