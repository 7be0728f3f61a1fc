#include "kafka/client.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"

enum { TROUBLE_MEMORY_MS = 30000, TOKEN_REREAD_MS = 60000, SCRAM_FIXED_VERSION = 0x020601ff };

typedef struct {
    void *context;
    char *token_file;
    bool old_scram;
    pthread_mutex_t mutex;
    char trouble[512]; /* Why a connection last failed. */
    int64_t trouble_ms;
} attachment;

static const ac_pair common_defaults[] = {
    {"client.id", "aftercommit"},
    {"socket.nagle.disable", "true"},
    {"socket.keepalive.enable", "true"},
    {"socket.connection.setup.timeout.ms", "10000"},
    {"reconnect.backoff.max.ms", "2000"},
    {"allow.auto.create.topics", "false"},
    {0},
};

static void remember_trouble(attachment *own, const char *message) {
    pthread_mutex_lock(&own->mutex);
    (void)snprintf(own->trouble, sizeof own->trouble, "%s", message);
    own->trouble_ms = ac_now_ms();
    pthread_mutex_unlock(&own->mutex);
}

/* Whoever makes a call that fails reports it, once, with the cause kept here. */
static void on_log(const rd_kafka_t *client, int level, const char *facility, const char *message) {
    const char *text =
        strncmp(message, "[thrd:", 6) == 0 && strstr(message, "]: ") ? strstr(message, "]: ") + 3 : message;
    if (level <= LOG_INFO && strcmp(facility, "FAIL") == 0)
        remember_trouble(rd_kafka_opaque(client), text);
    ac_log(AC_LOG_DEBUG, "librdkafka: %s: %s", facility, text);
}

static void on_error(rd_kafka_t *client, int code, const char *reason, void *opaque) {
    (void)client;
    (void)opaque;
    ac_log(AC_LOG_DEBUG, "librdkafka: %s: %s", rd_kafka_err2name(code), reason);
}

/* The file does not say when its token expires, so it is given a short life and read again. */
static void on_token_wanted(rd_kafka_t *client, const char *unused, void *opaque) {
    (void)unused;
    attachment *own = opaque;
    ac_error error;
    char *token;
    if (ac_secret_read((ac_secret){.file = own->token_file}, &token, &error) != AC_OK ||
        rd_kafka_oauthbearer_set_token(client, token, ac_wall_us() / 1000 + TOKEN_REREAD_MS, "aftercommit",
                                       NULL, 0, error.message, sizeof error.message)) {
        remember_trouble(own, error.message);
        rd_kafka_oauthbearer_set_token_failure(client, error.message);
    }
    free(token);
}

static ac_status set_property(rd_kafka_conf_t *conf, const char *name, const char *value, ac_error *error) {
    char cause[256];
    if (!value || rd_kafka_conf_set(conf, name, value, cause, sizeof cause) == RD_KAFKA_CONF_OK)
        return AC_OK;
    return ac_fail(error, AC_FATAL, "kafka.properties: %s", cause);
}

static ac_status set_list(rd_kafka_conf_t *conf, const ac_pair *list, ac_error *error) {
    for (; list && list->name; list++)
        AC_TRY(set_property(conf, list->name, list->value, error));
    return AC_OK;
}

static ac_status set_properties(rd_kafka_conf_t *conf, const ac_kafka_options *options,
                                const ac_kafka_role *role, ac_error *error) {
    AC_TRY(set_list(conf, common_defaults, error));
    AC_TRY(set_list(conf, role->defaults, error));
    for (size_t i = 0; i < options->properties.count; i++)
        AC_TRY(
            set_property(conf, options->properties.items[i].name, options->properties.items[i].value, error));
    AC_TRY(set_list(conf, role->fixed, error));
    AC_TRY(set_property(conf, "bootstrap.servers", options->brokers, error));
    char *password;
    AC_TRY(ac_secret_read(options->password, &password, error));
    ac_status status = set_property(conf, "sasl.password", password, error);
    free(password);
    return status;
}

static attachment *attach(rd_kafka_conf_t *conf, const ac_kafka_options *options, const ac_kafka_role *role) {
    char mechanism[32] = "";
    rd_kafka_conf_get(conf, "sasl.mechanisms", mechanism, &(size_t){sizeof mechanism});
    attachment *own = ac_alloc(1, sizeof *own);
    *own = (attachment){.context = role->context,
                        .token_file = ac_strdup(options->token_file),
                        .old_scram =
                            strncmp(mechanism, "SCRAM", 5) == 0 && rd_kafka_version() < SCRAM_FIXED_VERSION,
                        .mutex = PTHREAD_MUTEX_INITIALIZER};
    rd_kafka_conf_set_opaque(conf, own);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    if (own->token_file) {
        rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf, on_token_wanted);
        rd_kafka_conf_enable_sasl_queue(conf, 1);
    }
    if (role->configure)
        role->configure(conf);
    return own;
}

static void attachment_free(attachment *own) {
    free(own->token_file);
    free(own);
}

ac_status ac_kafka_open(const ac_kafka_options *options, const ac_kafka_role *role, rd_kafka_t **client,
                        ac_error *error) {
    *client = NULL;
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    ac_status status = set_properties(conf, options, role, error);
    attachment *own = attach(conf, options, role);
    char cause[256];
    if (status == AC_OK && !(*client = rd_kafka_new(role->type, conf, cause, sizeof cause)))
        status = ac_fail(error, AC_FATAL, "could not make a Kafka client: %s", cause);
    if (status != AC_OK) {
        rd_kafka_conf_destroy(conf);
        attachment_free(own);
    } else if (own->token_file) {
        rd_kafka_error_destroy(rd_kafka_sasl_background_callbacks_enable(*client));
    }
    return status;
}

void ac_kafka_close(rd_kafka_t *client) {
    if (!client)
        return;
    attachment *own = rd_kafka_opaque(client);
    rd_kafka_destroy_flags(client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    attachment_free(own);
}

void *ac_kafka_context(const rd_kafka_t *client) {
    return ((attachment *)rd_kafka_opaque(client))->context;
}

static ac_status fail_with_cause(rd_kafka_t *client, const char *message, ac_error *error) {
    attachment *own = rd_kafka_opaque(client);
    pthread_mutex_lock(&own->mutex);
    bool recent = *own->trouble && ac_now_ms() - own->trouble_ms < TROUBLE_MEMORY_MS;
    ac_fail(error, AC_RETRY, "%s%s%s", message, recent ? "; last connection error: " : "",
            recent ? own->trouble : "");
    pthread_mutex_unlock(&own->mutex);
    if (recent && own->old_scram)
        ac_hint(error, "SCRAM against Kafka 4 needs librdkafka 2.6.1 or later, and this is %s",
                rd_kafka_version_str());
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

const char *ac_kafka_property(const ac_kafka_options *options, const char *name) {
    for (size_t i = options->properties.count; i--;)
        if (strcmp(options->properties.items[i].name, name) == 0)
            return options->properties.items[i].value;
    return NULL;
}
