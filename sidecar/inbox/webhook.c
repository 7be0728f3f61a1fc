#include "inbox/webhook.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "grpc/message.h"
#include "http/client.h"
#include "inbox/effects.h"
#include "inbox/headers.h"
#include "inbox/json_message.h"
#include "inbox/signature.h"

#define ACK_TYPE "application/vnd.aftercommit.ack+json"

enum {
    MAX_ACK_BYTES = 4 << 20,
    POLL_MS = 50,
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 5000,
    LOG_PAUSE_MS = 30000
};

struct webhook {
    sidecar *host;
    const subscription_settings *settings;
    http_client *client;
    _Atomic int64_t unreachable_since_ms; /* 0 while requests get through. */
    _Atomic int64_t quiet_until_ms;
};

static ac_status add_credential(const webhook_settings *http, json_t *headers, ac_error *error) {
    char *credential;
    AC_TRY(ac_secret_read(http->credential, &credential, error));
    bool valid = http_is_header_value(ac_text_bytes(credential));
    if (credential && valid)
        headers_set(headers, http->credential_header ? http->credential_header : "authorization", credential);
    free(credential);
    return valid ? AC_OK : ac_fail(error, AC_FATAL, "http.credential is not one line of printable ASCII");
}

static ac_status add_signature(const webhook_settings *http, ac_bytes body, json_t *headers,
                               ac_error *error) {
    char *secrets;
    AC_TRY(ac_secret_read(http->signing_secret, &secrets, error));
    if (!secrets)
        return AC_OK;
    int64_t now_s = ac_wall_us() / 1000000;
    const char *id = json_string_value(json_object_get(headers, "webhook-id"));
    ac_buffer signature = {0};
    ac_status status = signature_write(secrets, id, now_s, body, &signature, error);
    if (status == AC_OK) {
        json_object_set_new(headers, "webhook-timestamp", json_sprintf("%" PRId64, now_s));
        headers_set(headers, "webhook-signature", signature.data);
    }
    ac_buffer_free(&signature);
    free(secrets);
    return status;
}

/* Secrets are read for each request, so that they can be rotated. The caller frees `*url`. */
static ac_status read_secrets(const webhook_settings *http, ac_bytes body, json_t *headers, char **url,
                              ac_error *error) {
    *url = NULL;
    AC_TRY(add_credential(http, headers, error));
    AC_TRY(add_signature(http, body, headers, error));
    return ac_secret_read(http->url, url, error);
}

ac_status webhook_check_settings(const webhook_settings *http, ac_error *error) {
    AC_TRY(headers_check_settings(http, error));
    json_t *headers = json_pack("{ss}", "webhook-id", "");
    char *url;
    ac_status status = read_secrets(http, (ac_bytes){0}, headers, &url, error);
    if (status == AC_OK && url && http_check_url(url, error) != AC_OK)
        status = ac_wrap(error, "http.url");
    free(url);
    json_decref(headers);
    return status;
}

webhook *webhook_new(sidecar *host, const subscription_settings *settings) {
    webhook *self = ac_alloc(1, sizeof *self);
    *self = (webhook){.host = host, .settings = settings, .client = http_client_new()};
    return self;
}

void webhook_free(webhook *self) {
    if (self)
        http_client_free(self->client);
    free(self);
}

static bool is_cancelled(void *event) {
    return ac_event_is_cancelled(event);
}

static ac_status post(webhook *self, const ac_event *event, const char *url, json_t *headers,
                      http_response *response, ac_error *error) {
    const webhook_settings *http = &self->settings->http;
    ac_pair *pairs = ac_alloc(json_object_size(headers), sizeof *pairs);
    size_t count = 0;
    const char *name;
    json_t *value;
    json_object_foreach (headers, name, value)
        pairs[count++] = (ac_pair){name, json_string_value(value)};
    http_request request = {.url = url,
                            .headers = {pairs, count},
                            .body = event->payload,
                            .timeout_ms = self->settings->timeout_ms,
                            .ca_file = http->ca_file,
                            .cert_file = http->cert_file,
                            .key_file = http->key_file,
                            .keep_bytes = http->allow_statements ? MAX_ACK_BYTES : 0,
                            .is_cancelled = is_cancelled,
                            .context = (void *)event};
    ac_status status = http_post(self->client, &request, response, error);
    free(pairs);
    return status;
}

static ac_status call(webhook *self, const ac_event *event, http_response *response, ac_error *error) {
    json_t *headers = headers_of(self->settings, event);
    char *url;
    ac_status status = read_secrets(&self->settings->http, event->payload, headers, &url, error);
    if (status == AC_OK)
        status = post(self, event, url, headers, response, error);
    free(url);
    json_decref(headers);
    return status;
}

/* A server that is down is no event's fault, so an outage uses up no attempts however long it lasts. */
static ac_verdict wait_out(webhook *self, const ac_event *event, ac_error *error) {
    int64_t now_ms = ac_now_ms();
    int64_t since_ms = 0;
    if (atomic_compare_exchange_strong(&self->unreachable_since_ms, &since_ms, now_ms))
        since_ms = now_ms;
    int64_t quiet_until_ms = self->quiet_until_ms;
    if (now_ms >= quiet_until_ms &&
        atomic_compare_exchange_strong(&self->quiet_until_ms, &quiet_until_ms, now_ms + LOG_PAUSE_MS)) {
        ac_wrap(error, "subscription \"%s\" waits, because it cannot call its URL", self->settings->name);
        ac_log_error(AC_LOG_WARNING, error);
    }
    int64_t pause_ms = AC_MIN(FIRST_PAUSE_MS + AC_MAX(now_ms - since_ms, 0) / 2, LONGEST_PAUSE_MS);
    int64_t deadline_ms = now_ms + ac_backoff_ms(1, pause_ms, pause_ms);
    while (ac_left_ms(deadline_ms) && !self->host->stop_deadline_ms && !ac_event_is_cancelled(event))
        poll(NULL, 0, POLL_MS);
    return AC_CANCELLED;
}

static ac_status read_ack(webhook *self, const http_response *response, ProtobufCMessage **ack,
                          ac_error *error) {
    if (!self->settings->http.allow_statements)
        return ac_fail(error, AC_REJECT, "it carries work, but http.allow_statements is off");
    if (response->truncated)
        return ac_fail(error, AC_REJECT, "it is larger than %d bytes", MAX_ACK_BYTES);
    return json_message_read(&aftercommit__v1__subscribe_request__ack__descriptor,
                             (ac_bytes){response->body.data ? response->body.data : "", response->body.size},
                             ack, error);
}

static ac_verdict accept_success(webhook *self, const ac_event *event, const http_response *response,
                                 ac_hosted_work *pending) {
    if (strncasecmp(response->content_type, ACK_TYPE, strlen(ACK_TYPE)) != 0)
        return AC_DONE;
    ProtobufCMessage *ack = NULL;
    ac_error error;
    if (read_ack(self, response, &ack, &error) == AC_OK)
        return effects_accept(self->host, event, (Aftercommit__V1__SubscribeRequest__Ack *)ack, pending);
    ac_wrap(&error, "the response was refused");
    return ac_try_again(event, 0, error.message);
}

/* Only statuses that blame the event itself are final; a wrong URL or credential can be mended in time. */
static ac_verdict judge_failure(webhook *self, const ac_event *event, const http_response *response) {
    int status = response->status;
    ac_error reason;
    ac_fail(&reason, AC_RETRY, "the service answered HTTP %d%s", status,
            status / 100 == 3 ? ", and redirects are not followed" : "");
    if (status == 400 || status == 413 || status == 415 || status == 422 || status == 431)
        return ac_give_up(event, reason.message);
    int64_t backoff_ms =
        ac_backoff_ms(event->attempt, self->settings->backoff_ms, self->settings->max_backoff_ms);
    return ac_try_again(event, AC_MAX(response->retry_after_ms, backoff_ms), reason.message);
}

ac_verdict webhook_handle(webhook *self, const ac_event *event, ac_hosted_work *pending) {
    http_response response = {0};
    ac_error error;
    ac_status status = call(self, event, &response, &error);
    if (response.sent)
        self->unreachable_since_ms = 0;
    ac_verdict verdict;
    if (status == AC_OK && response.status / 100 == 2)
        verdict = accept_success(self, event, &response, pending);
    else if (status == AC_OK)
        verdict = judge_failure(self, event, &response);
    else if (ac_event_is_cancelled(event))
        verdict = AC_CANCELLED;
    else if (status == AC_REJECT)
        verdict = ac_give_up(event, error.message);
    else if (!response.sent)
        verdict = wait_out(self, event, &error);
    else
        verdict =
            response.timed_out ? ac_try_again(event, 0, error.message) : ac_interrupted(event, error.message);
    ac_buffer_free(&response.body);
    return verdict;
}
