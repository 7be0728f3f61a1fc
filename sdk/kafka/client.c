#include "kafka/client.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>

#include "base/clock.h"
#include "base/log.h"
#include "kafka/credentials.h"
#include "kafka/properties.h"

enum { TROUBLE_MEMORY_MS = 30000, SCRAM_FIXED_VERSION = 0x020601ff };

/* Without its timings, the same trouble reads the same each time and is logged once. */
static void remember_trouble(ac_kafka_attachment *own, const char *message) {
    const char *timings = strstr(message, " (after ");
    size_t size = timings ? (size_t)(timings - message) : strlen(message);
    pthread_mutex_lock(&own->mutex);
    if (!own->lacks_credentials)
        (void)snprintf(own->trouble, sizeof own->trouble, "%.*s", (int)size, message);
    own->trouble_ms = ac_now_ms();
    pthread_mutex_unlock(&own->mutex);
}

/* Whoever makes a call that fails reports it, once, with the cause kept here. */
static void on_log(const rd_kafka_t *client, int level, const char *facility, const char *message) {
    const char *text =
        strncmp(message, "[thrd:", 6) == 0 && strstr(message, "]: ") ? strstr(message, "]: ") + 3 : message;
    if (level <= LOG_INFO && (strcmp(facility, "FAIL") == 0 || strcmp(facility, "OIDC") == 0))
        remember_trouble(rd_kafka_opaque(client), text);
    ac_log(AC_LOG_DEBUG, "librdkafka: %s: %s", facility, text);
}

static void on_error(rd_kafka_t *, int code, const char *reason, void *) {
    ac_log(AC_LOG_DEBUG, "librdkafka: %s: %s", rd_kafka_err2name(code), reason);
}

static ac_kafka_attachment *attach(rd_kafka_conf_t *conf, const ac_kafka_options *options,
                                   const ac_kafka_role *role) {
    char *mechanism = ac_kafka_configured(conf, "sasl.mechanisms");
    ac_kafka_attachment *own = ac_alloc(1, sizeof *own);
    own->context = role->context;
    own->options = *options;
    own->scram = strncmp(mechanism, "SCRAM", strlen("SCRAM")) == 0;
    pthread_mutex_init(&own->mutex, NULL);
    free(mechanism);
    rd_kafka_conf_set_opaque(conf, own);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    ac_kafka_watch_credentials(conf, own);
    if (role->configure)
        role->configure(conf);
    return own;
}

static void attachment_free(ac_kafka_attachment *own) {
    free(own->username);
    free(own);
}

ac_status ac_kafka_open(const ac_kafka_options *options, const ac_kafka_role *role, rd_kafka_t **client,
                        ac_error *error) {
    *client = NULL;
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    ac_status status = ac_kafka_configure(conf, options, role, error);
    ac_kafka_attachment *own = attach(conf, options, role);
    char cause[256];
    if (status == AC_OK && !(*client = rd_kafka_new(role->type, conf, cause, sizeof cause)))
        status = ac_fail(error, AC_FATAL, "could not make a Kafka client: %s", cause);
    if (status == AC_OK) {
        own->client = *client;
        ac_kafka_start_credentials(own);
    } else {
        rd_kafka_conf_destroy(conf);
        attachment_free(own);
    }
    return status;
}

ac_status ac_kafka_open_reader(const ac_kafka_options *options, const char *isolation, rd_kafka_t **client,
                               ac_error *error) {
    const ac_pair fixed[] = {{"isolation.level", isolation},    {"enable.partition.eof", "true"},
                             {"enable.auto.commit", "false"},   {"auto.commit.enable", "false"},
                             {"auto.offset.reset", "earliest"}, {"fetch.wait.max.ms", "5"},
                             {"fetch.error.backoff.ms", "20"},  {0}};
    return ac_kafka_open(options, &(ac_kafka_role){.type = RD_KAFKA_CONSUMER, .fixed = fixed}, client, error);
}

ac_status ac_kafka_check_options(const ac_kafka_options *options, ac_error *error) {
    ac_kafka_options nowhere = *options;
    nowhere.brokers = "";
    rd_kafka_t *trial;
    AC_TRY(ac_kafka_open(&nowhere, &(ac_kafka_role){.type = RD_KAFKA_PRODUCER}, &trial, error));
    ac_kafka_close(trial);
    return AC_OK;
}

void ac_kafka_close(rd_kafka_t *client) {
    if (!client)
        return;
    ac_kafka_attachment *own = rd_kafka_opaque(client);
    own->client = NULL;
    rd_kafka_destroy_flags(client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    attachment_free(own);
}

void *ac_kafka_context(const rd_kafka_t *client) {
    return ((ac_kafka_attachment *)rd_kafka_opaque(client))->context;
}

bool ac_kafka_has_trouble(const rd_kafka_t *client) {
    ac_kafka_attachment *own = rd_kafka_opaque(client);
    pthread_mutex_lock(&own->mutex);
    bool recent = *own->trouble && ac_now_ms() - own->trouble_ms < TROUBLE_MEMORY_MS;
    pthread_mutex_unlock(&own->mutex);
    return recent;
}

static void add_hint(const ac_kafka_attachment *own, ac_error *error) {
    if (!strstr(error->message, "SASL authentication error"))
        return;
    if (own->scram && rd_kafka_version() < SCRAM_FIXED_VERSION)
        ac_hint(error, "SCRAM against Kafka 4 needs librdkafka 2.6.1 or later, and this is %s",
                rd_kafka_version_str());
    else if (*own->username)
        ac_hint(error, "check sasl.username and the password");
}

static ac_status fail_with_cause(rd_kafka_t *client, const char *message, ac_error *error) {
    ac_kafka_attachment *own = rd_kafka_opaque(client);
    bool recent = ac_kafka_has_trouble(client);
    pthread_mutex_lock(&own->mutex);
    ac_fail(error, AC_RETRY, "%s%s%s", message, recent ? "; last connection error: " : "",
            recent ? own->trouble : "");
    pthread_mutex_unlock(&own->mutex);
    add_hint(own, error);
    return AC_RETRY;
}

ac_status ac_kafka_fail(rd_kafka_t *client, rd_kafka_resp_err_t code, ac_error *error) {
    return fail_with_cause(client, rd_kafka_err2str(code), error);
}

ac_status ac_kafka_check(rd_kafka_t *client, rd_kafka_error_t *outcome, ac_error *error) {
    if (!outcome)
        return AC_OK;
    fail_with_cause(client, rd_kafka_error_string(outcome), error);
    rd_kafka_error_destroy(outcome);
    return AC_RETRY;
}
