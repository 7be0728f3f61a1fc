#include "oauth/token.h"

#include <jansson.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/percent.h"
#include "base/random.h"
#include "base/text.h"
#include "http/client.h"

enum { TIMEOUT_MS = 5000, MAX_ANSWER_BYTES = 1 << 18, UNSTATED_LIFE_S = 60, MAX_LIFE_S = 86400 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct {
    char *token;
    int64_t expires_ms;
    int64_t renew_ms;
    int failures;
    ac_error failure;
} kept;

/* Some providers send the number as a string. */
static int64_t read_life_ms(const json_t *stated) {
    int64_t seconds = (int64_t)AC_MAX(AC_MIN(json_number_value(stated), MAX_LIFE_S), 0);
    if (json_is_string(stated) && !ac_parse_int(json_string_value(stated), &seconds))
        seconds = 0;
    return 1000 * (seconds > 0 ? AC_MIN(seconds, MAX_LIFE_S) : UNSTATED_LIFE_S);
}

ac_status oauth_read_answer(int http_status, ac_bytes body, char **token, int64_t *life_ms, ac_error *error) {
    json_t *answer = body.data ? json_loadb(body.data, body.size, 0, NULL) : NULL;
    const char *given = json_string_value(json_object_get(answer, "access_token"));
    const char *code = json_string_value(json_object_get(answer, "error"));
    bool plain_code = code && !code[strspn(code, "abcdefghijklmnopqrstuvwxyz_")];
    ac_status status = AC_OK;
    if (http_status != 200)
        status = ac_fail(error, AC_RETRY, "it answered %d%s%.40s", http_status, plain_code ? " " : "",
                         plain_code ? code : "");
    else if (!given || !*given)
        status = ac_fail(error, AC_RETRY, "its answer has no access_token");
    *token = status == AC_OK ? ac_strdup(given) : NULL;
    *life_ms = read_life_ms(json_object_get(answer, "expires_in"));
    json_decref(answer);
    return status;
}

static void add_encoded(ac_buffer *form, const char *separator, const char *text) {
    ac_buffer_add_text(form, separator);
    ac_percent_encode(form, ac_text_bytes(text), " !\"#$&'()*+,/:;<=>?@[\\]^`{|}");
}

static char *basic_authorization(const char *id, const char *secret) {
    ac_buffer pair = {0};
    add_encoded(&pair, "", id);
    add_encoded(&pair, ":", secret);
    unsigned char *encoded = ac_alloc(pair.size / 3 + 2, 4);
    EVP_EncodeBlock(encoded, (unsigned char *)pair.data, (int)pair.size);
    char *header = ac_format("Basic %s", encoded);
    free(encoded);
    ac_buffer_free(&pair);
    return header;
}

static ac_status ask(const config *settings, const char *secret, http_response *response, ac_error *error) {
    ac_buffer form = {0};
    ac_buffer_add_text(&form, "grant_type=client_credentials");
    for (size_t i = 0; i < settings->oidc_parameters.count; i++) {
        add_encoded(&form, "&", settings->oidc_parameters.items[i].name);
        add_encoded(&form, "=", settings->oidc_parameters.items[i].value);
    }
    char *authorization = basic_authorization(settings->oidc_client_id, secret);
    const ac_pair headers[] = {{"Authorization", authorization},
                               {"Content-Type", "application/x-www-form-urlencoded"},
                               {"Accept", "application/json"}};
    http_client *client = http_client_new();
    ac_status status = http_post(client,
                                 &(http_request){.url = settings->oidc_token_url,
                                                 .headers = {headers, AC_COUNT(headers)},
                                                 .body = {form.data, form.size},
                                                 .timeout_ms = TIMEOUT_MS,
                                                 .ca_file = settings->oidc_ca_file,
                                                 .keep_bytes = MAX_ANSWER_BYTES},
                                 response, error);
    http_client_free(client);
    free(authorization);
    ac_buffer_free(&form);
    return status;
}

static ac_status fetch(const config *settings, char **token, int64_t *life_ms, ac_error *error) {
    char *secret;
    AC_TRY(ac_secret_read(settings->oidc_client_secret, &secret, error));
    http_response response;
    ac_status status = ask(settings, secret, &response, error);
    if (status == AC_OK)
        status = oauth_read_answer(response.status, (ac_bytes){response.body.data, response.body.size}, token,
                                   life_ms, error);
    ac_buffer_free(&response.body);
    free(secret);
    return status == AC_OK ? AC_OK : ac_wrap(error, "the token endpoint");
}

static void renew(const config *settings) {
    int64_t asked_ms = ac_now_ms();
    char *token = NULL;
    int64_t life_ms = 0;
    if (fetch(settings, &token, &life_ms, &kept.failure) != AC_OK) {
        if (!kept.failures++ && ac_left_ms(kept.expires_ms))
            ac_log(AC_LOG_WARNING, "could not renew the OAuth token: %s", kept.failure.message);
        kept.renew_ms = ac_now_ms() + ac_backoff_ms(kept.failures, 1000, 10000);
        return;
    }
    free(kept.token);
    kept.token = token;
    kept.expires_ms = asked_ms + life_ms;
    kept.renew_ms = asked_ms + life_ms / 2;
    kept.failures = 0;
}

ac_status oauth_token(const void *settings, char **token, ac_error *error) {
    pthread_mutex_lock(&mutex);
    if (!ac_left_ms(kept.renew_ms))
        renew(settings);
    bool usable = !kept.failures || ac_left_ms(kept.expires_ms);
    *token = usable ? ac_strdup(kept.token) : NULL;
    if (!usable)
        *error = kept.failure;
    pthread_mutex_unlock(&mutex);
    return usable ? AC_OK : error->status;
}

ac_status oauth_check_settings(const config *settings, ac_error *error) {
    int given = (settings->oidc_token_url != NULL) + (settings->oidc_client_id != NULL) +
                ac_secret_is_set(settings->oidc_client_secret);
    if (given && given < 3)
        return ac_fail(error, AC_FATAL, "kafka.oidc needs all of token_url, client_id and client_secret");
    if (given && http_check_url(settings->oidc_token_url, error) != AC_OK)
        return ac_wrap(error, "kafka.oidc.token_url");
    return AC_OK;
}
