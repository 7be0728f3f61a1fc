#include "http/client.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/host.h"
#include "base/text.h"

enum { CONNECT_TIMEOUT_MS = 5000, MAX_RETRY_AFTER_S = 24 * 3600, MAX_HEADER_BYTES = 64 << 10 };

typedef struct handle {
    CURL *curl;
    struct handle *next;
} handle;

struct http_client {
    pthread_mutex_t mutex;
    handle *idle;
};

typedef struct {
    const http_request *request;
    http_response *response;
} exchange;

http_client *http_client_new(void) {
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        abort();
    http_client *client = ac_alloc(1, sizeof *client);
    pthread_mutex_init(&client->mutex, NULL);
    return client;
}

void http_client_free(http_client *client) {
    if (!client)
        return;
    handle *each;
    handle *next;
    LL_FOREACH_SAFE (client->idle, each, next) {
        curl_easy_cleanup(each->curl);
        free(each);
    }
    free(client);
}

static handle *take_handle(http_client *client) {
    pthread_mutex_lock(&client->mutex);
    handle *taken = client->idle;
    if (taken)
        client->idle = taken->next;
    pthread_mutex_unlock(&client->mutex);
    if (!taken) {
        taken = ac_alloc(1, sizeof *taken);
        taken->curl = curl_easy_init();
        if (!taken->curl)
            abort();
    }
    return taken;
}

static void give_handle(http_client *client, handle *given) {
    curl_easy_reset(given->curl);
    pthread_mutex_lock(&client->mutex);
    LL_PREPEND(client->idle, given);
    pthread_mutex_unlock(&client->mutex);
}

bool http_is_header_name(const char *name) {
    static const char token[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~";
    return *name && name[strspn(name, token)] == '\0';
}

bool http_is_header_value(ac_bytes value) {
    const unsigned char *bytes = value.data;
    for (size_t i = 0; i < value.size; i++)
        if ((bytes[i] < ' ' && bytes[i] != '\t') || bytes[i] > '~')
            return false;
    return true;
}

static ac_status read_url(const char *url, bool *loopback, ac_error *error) {
    CURLU *parsed = curl_url();
    char *scheme = NULL;
    char *host = NULL;
    bool valid = curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
                 curl_url_get(parsed, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
                 curl_url_get(parsed, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                 (strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0);
    *loopback = valid && ac_host_is_loopback(host);
    curl_free(scheme);
    curl_free(host);
    curl_url_cleanup(parsed);
    return valid ? AC_OK
                 : ac_fail(error, AC_FATAL, "the URL must look like http://host/path or https://host/path");
}

ac_status http_check_url(const char *url, ac_error *error) {
    bool loopback;
    return read_url(url, &loopback, error);
}

static ac_status list_headers(ac_pairs headers, struct curl_slist **list, ac_error *error) {
    bool typed = false;
    size_t size = 0;
    for (size_t i = 0; i < headers.count; i++) {
        ac_pair header = headers.items[i];
        if (!http_is_header_name(header.name) || !http_is_header_value(ac_text_bytes(header.value)))
            return ac_fail(error, AC_REJECT, "an HTTP header holds a character that headers cannot carry");
        size += strlen(header.name) + strlen(header.value) + sizeof ": \r\n" - 1;
        if (size > MAX_HEADER_BYTES)
            return ac_fail(error, AC_REJECT, "the HTTP headers would exceed %d bytes", MAX_HEADER_BYTES);
        typed |= strcasecmp(header.name, "content-type") == 0;
        /* To libcurl "name:" means no such header, and "name;" an empty one. */
        char *line =
            *header.value ? ac_format("%s: %s", header.name, header.value) : ac_format("%s;", header.name);
        *list = curl_slist_append(*list, line);
        free(line);
    }
    *list = curl_slist_append(*list, "Expect:");
    if (!typed)
        *list = curl_slist_append(*list, "Content-Type:");
    return AC_OK;
}

static size_t keep_body(char *data, size_t size, size_t count, void *context) {
    exchange *call = context;
    size_t room = call->request->keep_bytes - call->response->body.size;
    call->response->truncated |= size * count > room;
    ac_buffer_add(&call->response->body, data, AC_MIN(size * count, room));
    return size * count;
}

static int check_cancelled(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d) {
    (void)a, (void)b, (void)c, (void)d;
    const http_request *request = ((exchange *)context)->request;
    return request->is_cancelled && request->is_cancelled(request->context);
}

static void configure(CURL *curl, exchange *call, struct curl_slist *headers, bool loopback) {
    const http_request *request = call->request;
    curl_easy_setopt(curl, CURLOPT_URL, request->url);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "aftercommit/" AFTERCOMMIT_VERSION);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body.data ? request->body.data : "");
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)request->timeout_ms);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_cancelled);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, call);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_SSLCERT, request->cert_file);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, request->key_file);
    if (request->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, request->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    /* The environment's proxy is for the outside; it must not get what is meant for the service next door. */
    if (loopback)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
}

static void read_response(CURL *curl, http_response *response) {
    long status = 0;
    long request_bytes = 0;
    curl_off_t retry_after_s = 0;
    curl_off_t ready_us = 0;
    const char *content_type = NULL;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &request_bytes);
    curl_easy_getinfo(curl, CURLINFO_PRETRANSFER_TIME_T, &ready_us);
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after_s);
    curl_easy_getinfo(curl, CURLINFO_CONTENT_TYPE, &content_type);
    response->sent = request_bytes > 0 && ready_us > 0;
    response->status = (int)status;
    response->retry_after_ms = 1000 * AC_MAX(0, AC_MIN(retry_after_s, MAX_RETRY_AFTER_S));
    (void)snprintf(response->content_type, sizeof response->content_type, "%s",
                   content_type ? content_type : "");
}

ac_status http_post(http_client *client, const http_request *request, http_response *response,
                    ac_error *error) {
    *response = (http_response){0};
    bool loopback;
    AC_TRY(read_url(request->url, &loopback, error));
    struct curl_slist *headers = NULL;
    ac_status status = list_headers(request->headers, &headers, error);
    if (status == AC_OK) {
        handle *used = take_handle(client);
        exchange call = {request, response};
        char cause[CURL_ERROR_SIZE] = "";
        configure(used->curl, &call, headers, loopback);
        curl_easy_setopt(used->curl, CURLOPT_ERRORBUFFER, cause);
        CURLcode code = curl_easy_perform(used->curl);
        read_response(used->curl, response);
        response->timed_out = code == CURLE_OPERATION_TIMEDOUT;
        if (code != CURLE_OK)
            status = ac_fail(error, AC_RETRY, "%s", *cause ? cause : curl_easy_strerror(code));
        give_handle(client, used);
    }
    curl_slist_free_all(headers);
    return status;
}
