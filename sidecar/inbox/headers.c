#include "inbox/headers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/percent.h"
#include "base/text.h"
#include "http/client.h"
#include "kafka/cloudevent.h"

/* What the CloudEvents HTTP binding encodes, besides the bytes that always are. */
#define UNSAFE " \""

static bool is_reserved(const char *name) {
    static const char *const prefixes[] = {"ce-", "webhook-", "aftercommit-"};
    static const char *const names[] = {"connection", "content-length",    "expect", "idempotency-key", "te",
                                        "trailer",    "transfer-encoding", "upgrade"};
    bool reserved = false;
    for (size_t i = 0; i < AC_COUNT(prefixes); i++)
        reserved |= strncasecmp(name, prefixes[i], strlen(prefixes[i])) == 0;
    for (size_t i = 0; i < AC_COUNT(names); i++)
        reserved |= strcasecmp(name, names[i]) == 0;
    return reserved;
}

static ac_status check_name(const char *key, const char *name, ac_error *error) {
    if (!http_is_header_name(name))
        return ac_fail(error, AC_FATAL, "%s: \"%s\" is not a header's name", key, name);
    if (is_reserved(name))
        return ac_fail(error, AC_FATAL, "%s: the header \"%s\" is the sidecar's own", key, name);
    return AC_OK;
}

ac_status headers_check_settings(const webhook_settings *settings, ac_error *error) {
    for (size_t i = 0; i < settings->headers.count; i++) {
        ac_pair header = settings->headers.items[i];
        AC_TRY(check_name("http.headers", header.name, error));
        if (!http_is_header_value(ac_text_bytes(header.value)))
            return ac_fail(error, AC_FATAL, "http.headers: the value of \"%s\" is not printable ASCII",
                           header.name);
    }
    for (size_t i = 0; i < settings->pass_headers.count; i++) {
        const char *name = settings->pass_headers.items[i];
        AC_TRY(check_name("http.pass_headers", name, error));
        if (strcasecmp(name, "host") == 0)
            return ac_fail(error, AC_FATAL, "http.pass_headers: an event may not choose the host");
    }
    return settings->credential_header
               ? check_name("http.credential_header", settings->credential_header, error)
               : AC_OK;
}

void headers_set(json_t *headers, const char *name, const char *value) {
    char *lower = ac_strdup(name);
    for (char *letter = lower; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    json_object_set_new(headers, lower, json_string(value));
    free(lower);
}

/* A null value is left out. */
static void set_encoded(json_t *headers, const char *name, ac_bytes value, const char *also) {
    if (!value.data)
        return;
    ac_buffer text = {0};
    ac_percent_encode(&text, value, also);
    headers_set(headers, name, text.data);
    ac_buffer_free(&text);
}

static void set_text(json_t *headers, const char *name, const char *text) {
    set_encoded(headers, name, ac_text_bytes(text), UNSAFE);
}

/* For headers with a grammar of their own, which encoding would break. A value outside it is left out. */
static void set_verbatim(json_t *headers, const ac_event *event, const char *name) {
    ac_bytes value = ac_event_header(event, name);
    if (value.size && http_is_header_value(value))
        headers_set(headers, name, value.data);
}

static void add_extensions(json_t *headers, const ac_event *event) {
    for (size_t i = 0; i < event->header_count; i++) {
        const char *name = event->headers[i].name;
        if (strncmp(name, "ce_", 3) != 0 || !name[3] ||
            name[3 + strspn(name + 3, "abcdefghijklmnopqrstuvwxyz0123456789")])
            continue;
        char *renamed = ac_format("ce-%s", name + 3);
        set_encoded(headers, renamed, event->headers[i].value, UNSAFE);
        free(renamed);
    }
}

static void add_cloudevent(json_t *headers, const ac_event *event) {
    set_encoded(headers, "ce-partitionkey", event->key, UNSAFE);
    add_extensions(headers, event);
    /* A record from another producer gets the attributes that CloudEvents requires. */
    set_text(headers, "ce-specversion", "1.0");
    set_text(headers, "ce-id", event->id);
    set_text(headers, "ce-source", event->source && *event->source ? event->source : event->topic);
    set_text(headers, "ce-type", event->type && *event->type ? event->type : "kafka.record");
    if (event->payload.data)
        headers_set(headers, "content-type", "application/octet-stream");
    set_verbatim(headers, event, AC_HEADER_CONTENT_TYPE);
    set_verbatim(headers, event, AC_HEADER_TRACEPARENT);
    set_verbatim(headers, event, "tracestate");
}

static void add_answer(json_t *headers, const ac_answer *answer) {
    set_text(headers, "aftercommit-presence", ac_presence_name(answer->presence));
    json_t *columns = json_object();
    for (size_t i = 0; i < answer->columns.count; i++)
        json_object_set_new(columns, answer->columns.items[i].name,
                            json_string(answer->columns.items[i].value));
    char *text = json_dumps(columns, JSON_COMPACT);
    if (answer->columns.count)
        set_text(headers, "aftercommit-columns", text);
    free(text);
    json_decref(columns);
}

json_t *headers_of(const subscription_settings *settings, const ac_event *event) {
    json_t *headers = json_object();
    const webhook_settings *http = &settings->http;
    for (size_t i = 0; i < http->pass_headers.count; i++)
        set_encoded(headers, http->pass_headers.items[i], ac_event_header(event, http->pass_headers.items[i]),
                    UNSAFE);
    add_cloudevent(headers, event);
    set_text(headers, "idempotency-key", event->idempotency_key);
    /* Dots separate the parts of what is signed. */
    set_encoded(headers, "webhook-id", ac_text_bytes(event->idempotency_key), UNSAFE ".");
    set_text(headers, "aftercommit-consumer", settings->name);
    set_text(headers, "aftercommit-topic", event->topic);
    json_object_set_new(headers, "aftercommit-attempt", json_sprintf("%d", event->attempt));
    if (!event->payload.data)
        set_text(headers, "aftercommit-tombstone", "true");
    if (event->answer)
        add_answer(headers, event->answer);
    for (size_t i = 0; i < http->headers.count; i++)
        headers_set(headers, http->headers.items[i].name, http->headers.items[i].value);
    return headers;
}
