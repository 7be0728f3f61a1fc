/* Making librdkafka clients: the user's connection options, logging, and errors that name their cause. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "base/error.h"

/* What a client is for. Both lists end with a NULL name, and may be NULL. */
typedef struct {
    rd_kafka_type_t type;
    const ac_pair *defaults;                  /* The user's properties override these. */
    const ac_pair *fixed;                     /* These override the user's properties. */
    void (*configure)(rd_kafka_conf_t *conf); /* Sets callbacks, except those for logs and errors. */
    void *context;                            /* What ac_kafka_context() gives those callbacks. */
} ac_kafka_role;

/* It does not wait for a broker. What `options` point to must outlive the client, which keeps reading the
 * password file and the token. */
AC_MUST_USE ac_status ac_kafka_open(const ac_kafka_options *options, const ac_kafka_role *role,
                                    rd_kafka_t **client, ac_error *error);
/* A consumer for rd_kafka_consume_start(). It joins no group, so it needs no right beyond reading the topic.
 */
AC_MUST_USE ac_status ac_kafka_open_reader(const ac_kafka_options *options, const char *isolation,
                                           rd_kafka_t **client, ac_error *error);
/* Refuses a list of brokers that holds credentials, which librdkafka would log. Takes NULL. */
AC_MUST_USE ac_status ac_kafka_check_brokers(const char *brokers, ac_error *error);
/* Checks the properties, and loads the certificates and the password. It connects to nothing. */
AC_MUST_USE ac_status ac_kafka_check_options(const ac_kafka_options *options, ac_error *error);
/* Drops unsent messages, and does not close a consumer's group membership. Takes NULL. */
void ac_kafka_close(rd_kafka_t *client);
void *ac_kafka_context(const rd_kafka_t *client);

/* librdkafka reads certificates only once. This is true when they have changed since and a new client could
 * load them; the caller then replaces this one. Cheap enough for any loop; one thread at a time. */
bool ac_kafka_is_stale(rd_kafka_t *client);
/* Whether a connection or a login has failed lately. If not, a client with no broker is still connecting. */
bool ac_kafka_has_trouble(const rd_kafka_t *client);

/* Fills `error` with `code`, and with why connections fail if they do. Returns AC_RETRY. */
ac_status ac_kafka_fail(rd_kafka_t *client, rd_kafka_resp_err_t code, ac_error *error);
/* The same for calls that return an error object, which this frees. NULL gives AC_OK. */
AC_MUST_USE ac_status ac_kafka_check(rd_kafka_t *client, rd_kafka_error_t *outcome, ac_error *error);

/* The value of one of the user's properties, or NULL. */
const char *ac_kafka_property(const ac_kafka_options *options, const char *name);
