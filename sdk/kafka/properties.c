#include "kafka/properties.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

static const ac_pair common_defaults[] = {
    {"client.id", "aftercommit"},
    {"socket.nagle.disable", "true"},
    {"socket.keepalive.enable", "true"},
    {"socket.connection.setup.timeout.ms", "10000"},
    {"reconnect.backoff.max.ms", "2000"},
    {"allow.auto.create.topics", "false"},
    {0},
};

const char *ac_kafka_property(const ac_kafka_options *options, const char *name) {
    for (size_t i = options->properties.count; i--;)
        if (strcmp(options->properties.items[i].name, name) == 0)
            return options->properties.items[i].value;
    return NULL;
}

char *ac_kafka_configured(const rd_kafka_conf_t *conf, const char *name) {
    size_t size = 0;
    bool found = rd_kafka_conf_get(conf, name, NULL, &size) == RD_KAFKA_CONF_OK;
    char *value = ac_alloc(size + 1, 1);
    if (found)
        rd_kafka_conf_get(conf, name, value, &size);
    return value;
}

static bool fits(const char *text, const char *pattern) {
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

static ac_status set(rd_kafka_conf_t *conf, const char *name, const char *value, ac_error *error) {
    char cause[256];
    if (!value || rd_kafka_conf_set(conf, name, value, cause, sizeof cause) == RD_KAFKA_CONF_OK)
        return AC_OK;
    return ac_fail(error, AC_FATAL, "kafka.properties: %s", cause);
}

static ac_status set_list(rd_kafka_conf_t *conf, const ac_pair *list, ac_error *error) {
    for (; list && list->name; list++)
        AC_TRY(set(conf, list->name, list->value, error));
    return AC_OK;
}

static ac_status set_secret(rd_kafka_conf_t *conf, const char *name, ac_secret secret, ac_error *error) {
    char *value;
    AC_TRY(ac_secret_read(secret, &value, error));
    ac_status status = set(conf, name, value, error);
    free(value);
    return status;
}

/* librdkafka quotes what it refuses, and a slip with separators puts a secret in another value or a name. */
static ac_status set_users(rd_kafka_conf_t *conf, ac_pair property, const char *previous, ac_error *error) {
    const char *name = property.name;
    if (property.value && fits(property.value, "*.@(password|secret|passphrase)*( )[=:]*")) {
        ac_fail(error, AC_FATAL, "kafka.properties: the value of \"%s\" holds further properties", name);
        return ac_hint(error, "separate properties with semicolons");
    }
    if (set(conf, name, property.value, error) == AC_OK)
        return AC_OK;
    if (strstr(error->message, "OIDC"))
        return ac_hint(error, "use the kafka.oidc settings, which work with any librdkafka");
    bool follows_secret = fits(previous, "*.@(password|secret|passphrase|pem|config)");
    if (fits(name, follows_secret ? "@(sasl|ssl|security).+([a-z0-9._])" : "+([A-Za-z0-9._-])"))
        return AC_FATAL;
    ac_fail(error, AC_FATAL, "kafka.properties: the %s%s%s is unknown or has a bad value",
            *previous ? "property after \"" : "first property", previous, *previous ? "\"" : "");
    return ac_hint(error, "write name=value;name=value, and a semicolon inside a value as \\;");
}

static bool has_token(const ac_kafka_options *options) {
    return options->token_file || options->token_source;
}

/* librdkafka would ignore credentials that do not fit the protocol, or wait for a token for ever. */
static ac_status check_sasl(const ac_kafka_options *options, bool sasl, const char *mechanism,
                            ac_error *error) {
    bool password = ac_secret_is_set(options->password);
    bool bearer = strcmp(mechanism, "OAUTHBEARER") == 0;
    if (options->token_file && options->token_source)
        return ac_fail(error, AC_FATAL, "kafka.token_file is set beside another source of tokens");
    if (!sasl && (password || has_token(options) || ac_kafka_property(options, "sasl.password"))) {
        ac_fail(error, AC_FATAL, "a Kafka password or token is set, but the protocol has no SASL");
        return ac_hint(error, "add security.protocol=SASL_SSL to kafka.properties");
    }
    if (password && !fits(mechanism, "@(PLAIN|SCRAM-*)")) {
        ac_fail(error, AC_FATAL, "kafka.password is set, but the SASL mechanism takes none");
        return ac_hint(error,
                       "set sasl.mechanism in kafka.properties to PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512");
    }
    if (has_token(options) && !bearer)
        return ac_fail(error, AC_FATAL, "a Kafka token is set, but sasl.mechanism is not OAUTHBEARER");
    if (sasl && bearer && !has_token(options) && !ac_kafka_property(options, "sasl.oauthbearer.method") &&
        !ac_kafka_property(options, "enable.sasl.oauthbearer.unsecure.jwt")) {
        ac_fail(error, AC_FATAL, "sasl.mechanism is OAUTHBEARER, but nothing gives a token");
        return ac_hint(error, "set kafka.oidc.token_url or kafka.token_file");
    }
    return AC_OK;
}

static ac_status set_sasl(rd_kafka_conf_t *conf, const ac_kafka_options *options, ac_error *error) {
    char *protocol = ac_kafka_configured(conf, "security.protocol");
    char *mechanism = ac_kafka_configured(conf, "sasl.mechanisms");
    for (char *at = mechanism; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    ac_status status = check_sasl(options, fits(protocol, "sasl_*"), mechanism, error);
    if (status == AC_OK && strcmp(mechanism, "GSSAPI") != 0)
        status = set(conf, "sasl.mechanisms", mechanism, error);
    free(protocol);
    free(mechanism);
    return status == AC_OK ? set_secret(conf, "sasl.password", options->password, error) : status;
}

ac_status ac_kafka_check_brokers(const char *brokers, ac_error *error) {
    if (brokers && strchr(brokers, '@')) {
        ac_fail(error, AC_FATAL, "kafka.brokers takes no user name or password");
        return ac_hint(error, "set kafka.password, and sasl.username in kafka.properties");
    }
    return AC_OK;
}

ac_status ac_kafka_configure(rd_kafka_conf_t *conf, const ac_kafka_options *options,
                             const ac_kafka_role *role, ac_error *error) {
    AC_TRY(ac_kafka_check_brokers(options->brokers, error));
    AC_TRY(set_list(conf, common_defaults, error));
    AC_TRY(set_list(conf, role->defaults, error));
    AC_TRY(set(conf, "sasl.mechanisms", has_token(options) ? "OAUTHBEARER" : NULL, error));
    const ac_pair *users = options->properties.items;
    for (size_t i = 0; i < options->properties.count; i++)
        AC_TRY(set_users(conf, users[i], i ? users[i - 1].name : "", error));
    AC_TRY(set_list(conf, role->fixed, error));
    AC_TRY(set(conf, "bootstrap.servers", options->brokers, error));
    AC_TRY(set_secret(conf, "ssl.key.password", options->key_password, error));
    AC_TRY(set_secret(conf, "ssl.keystore.password", options->key_password, error));
    return set_sasl(conf, options, error);
}
