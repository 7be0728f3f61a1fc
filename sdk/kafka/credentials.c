#include "kafka/credentials.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "kafka/properties.h"

/* librdkafka asks again when four fifths of a token's life are over. The broker goes by the token itself. */
enum { TOKEN_LIFE_MS = 2000, LOOK_INTERVAL_MS = 1000 };

static void note_outcome(ac_kafka_attachment *own, ac_status status, const ac_error *error) {
    pthread_mutex_lock(&own->mutex);
    own->lacks_credentials = status != AC_OK;
    if (status != AC_OK) {
        (void)snprintf(own->trouble, sizeof own->trouble, "%s", error->message);
        own->trouble_ms = ac_now_ms();
    }
    pthread_mutex_unlock(&own->mutex);
}

static ac_status set_token(rd_kafka_t *client, const char *token, ac_pairs extensions, ac_error *error) {
    const char **words = ac_alloc(2 * extensions.count, sizeof *words);
    for (size_t i = 0; i < extensions.count; i++) {
        words[2 * i] = extensions.items[i].name;
        words[2 * i + 1] = extensions.items[i].value;
    }
    /* librdkafka's own complaint would quote the token. */
    rd_kafka_resp_err_t code =
        rd_kafka_oauthbearer_set_token(client, token, ac_wall_us() / 1000 + TOKEN_LIFE_MS, "aftercommit",
                                       words, 2 * extensions.count, NULL, 0);
    free((void *)words);
    return code ? ac_fail(error, AC_FATAL, "the token or an extension has a character that SASL cannot carry")
                : AC_OK;
}

static void on_token_wanted(rd_kafka_t *client, const char *, void *opaque) {
    ac_kafka_attachment *own = opaque;
    const ac_kafka_options *options = &own->options;
    ac_error error = {0};
    char *token = NULL;
    ac_status status = options->token_source
                           ? options->token_source(options->token_context, &token, &error)
                           : ac_secret_read((ac_secret){.file = options->token_file}, &token, &error);
    if (status == AC_OK)
        status = set_token(client, token, options->token_extensions, &error);
    if (status != AC_OK) {
        ac_wrap(&error, "could not get an OAuth token");
        rd_kafka_oauthbearer_set_token_failure(client, error.message);
    }
    note_outcome(own, status, &error);
    free(token);
}

/* The one hook that librdkafka calls before each connection while it holds no lock. */
static int on_socket_wanted(int domain, int type, int protocol, void *opaque) {
    ac_kafka_attachment *own = opaque;
    rd_kafka_t *client = own->client;
    if (client) {
        ac_error error;
        char *password;
        ac_status status = ac_secret_read(own->options.password, &password, &error);
        if (status == AC_OK)
            rd_kafka_error_destroy(rd_kafka_sasl_set_credentials(client, own->username, password));
        note_outcome(own, status, &error);
        free(password);
    }
    return socket(domain, type | SOCK_CLOEXEC, protocol);
}

/* A number that changes when one of the files does; 0 if there are none. */
static uint64_t fingerprint(const ac_kafka_options *options) {
    const char *paths[] = {ac_kafka_property(options, "ssl.ca.location"),
                           ac_kafka_property(options, "ssl.crl.location"),
                           ac_kafka_property(options, "ssl.certificate.location"),
                           ac_kafka_property(options, "ssl.key.location"),
                           ac_kafka_property(options, "ssl.keystore.location"),
                           options->key_password.file};
    uint64_t sum = 0;
    for (size_t i = 0; i < AC_COUNT(paths); i++) {
        struct stat file;
        if (!paths[i] || stat(paths[i], &file) != 0)
            continue;
        const uint64_t facts[] = {file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
        for (size_t j = 0; j < AC_COUNT(facts); j++)
            sum = (sum ^ facts[j]) * 0x100000001b3;
    }
    return sum;
}

static bool wants_tokens(const ac_kafka_options *options) {
    return (options->token_file || options->token_source) && options->brokers && *options->brokers;
}

void ac_kafka_watch_credentials(rd_kafka_conf_t *conf, ac_kafka_attachment *own) {
    own->certificates = fingerprint(&own->options);
    own->username = ac_kafka_configured(conf, "sasl.username");
    if (own->options.password.file)
        rd_kafka_conf_set_socket_cb(conf, on_socket_wanted);
    if (wants_tokens(&own->options)) {
        rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf, on_token_wanted);
        rd_kafka_conf_enable_sasl_queue(conf, 1);
    }
}

void ac_kafka_start_credentials(ac_kafka_attachment *own) {
    if (wants_tokens(&own->options))
        rd_kafka_error_destroy(rd_kafka_sasl_background_callbacks_enable(own->client));
}

/* A certificate and its key seldom change in the same instant, and a working client is worth keeping. */
static bool can_load(const ac_kafka_options *options) {
    ac_error error;
    if (ac_kafka_check_options(options, &error) != AC_OK) {
        ac_log(AC_LOG_WARNING, "keeping the old Kafka certificates: %s", error.message);
        return false;
    }
    ac_log(AC_LOG_INFO, "the Kafka certificates have changed");
    return true;
}

bool ac_kafka_is_stale(rd_kafka_t *client) {
    ac_kafka_attachment *own = rd_kafka_opaque(client);
    if (own->stale || ac_left_ms(own->next_look_ms))
        return own->stale;
    own->next_look_ms = ac_now_ms() + LOOK_INTERVAL_MS;
    uint64_t now = fingerprint(&own->options);
    own->stale = now != own->certificates && can_load(&own->options);
    own->certificates = now;
    return own->stale;
}
