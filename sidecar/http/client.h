/* Outgoing HTTP, on libcurl: POST over http or https, with kept-alive connections. Redirects are never
 * followed, and errors never quote the URL, which may hold a secret. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Thread-safe. It keeps as many connections as there were concurrent calls. */
typedef struct http_client http_client;

typedef struct {
    const char *url;
    ac_pairs headers;
    ac_bytes body;
    int64_t timeout_ms;
    const char *ca_file; /* NULL for the system's authorities. */
    const char *cert_file;
    const char *key_file;
    size_t keep_bytes; /* How much of the response's body to keep. */
    /* Optional: asked at least once a second; true abandons the call. */
    bool (*is_cancelled)(void *context);
    void *context;
} http_request;

typedef struct {
    bool sent; /* False if the server cannot have seen the request. Set on failure too. */
    bool timed_out;
    int status;
    int64_t retry_after_ms; /* 0 without a Retry-After header. */
    char content_type[128];
    ac_buffer body; /* The caller frees it whatever the outcome. */
    bool truncated;
} http_response;

http_client *http_client_new(void);
void http_client_free(http_client *client);

/* AC_OK for any response, whatever its status. AC_REJECT for malformed headers or 64 KiB of them, AC_FATAL
 * for a malformed URL, AC_RETRY for the rest. */
AC_MUST_USE ac_status http_post(http_client *client, const http_request *request, http_response *response,
                                ac_error *error);

AC_MUST_USE ac_status http_check_url(const char *url, ac_error *error);
bool http_is_header_name(const char *name);
/* Printable ASCII and tabs. */
bool http_is_header_value(ac_bytes value);
