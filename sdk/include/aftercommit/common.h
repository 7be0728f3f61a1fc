/* Part of <aftercommit.h>: errors, bytes, connection options and logging. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define AC_API __attribute__((visibility("default")))
#define AC_MUST_USE __attribute__((warn_unused_result))

/* What to do next. */
typedef enum {
    AC_OK,
    AC_RETRY,  /* The same call may work later. */
    AC_REJECT, /* The input is at fault; the same call will fail again. */
    AC_FATAL,  /* The set-up is at fault; a person must act. */
} ac_status;

/* Filled by any call that does not return AC_OK. It owns no memory. */
typedef struct {
    ac_status status;
    char sqlstate[6];    /* PostgreSQL's code, or empty. */
    char constraint[64]; /* The violated constraint, or empty. */
    char message[512];   /* The action, the object and the cause. */
    char hint[256];      /* The remedy, or empty. */
} ac_error;

/* Borrowed bytes. `data` is NULL for a null value, which differs from an empty one. */
typedef struct {
    const void *data;
    size_t size;
} ac_bytes;

typedef struct {
    const char *name;
    const char *value;
} ac_pair;

typedef struct {
    const ac_pair *items;
    size_t count;
} ac_pairs;

/* A secret, given in place or as a file. A file is read anew at each use, so it can be rotated. */
typedef struct {
    const char *value;
    const char *file;
} ac_secret;

/* How to reach PostgreSQL. */
typedef struct {
    ac_secret url;      /* A libpq URL or connection string. */
    ac_secret password; /* Overrides the URL's. */
} ac_database;

/* Gives the current token for SASL OAUTHBEARER, from malloc(). It is asked every few seconds, from the
 * library's threads, so it should keep a token that is costly to get. */
typedef ac_status ac_token_source(const void *context, char **token, ac_error *error);

/* How to reach Kafka. Files named here, and certificates named in `properties`, may be rotated. */
typedef struct {
    const char *brokers;    /* host:port, comma-separated. */
    ac_pairs properties;    /* Passed to librdkafka. */
    ac_secret password;     /* For SASL PLAIN and SCRAM. */
    ac_secret key_password; /* For an encrypted client key, or a key store. */
    /* For SASL OAUTHBEARER: a file that something else refreshes, or a function. */
    const char *token_file;
    ac_token_source *token_source;
    const void *token_context;
    ac_pairs token_extensions; /* SASL extensions that go with the token. */
} ac_kafka_options;

typedef enum { AC_LOG_DEBUG, AC_LOG_INFO, AC_LOG_WARNING, AC_LOG_ERROR } ac_log_level;

/* Receives the library's messages, from any thread. `hint` is never NULL but may be empty. */
typedef void ac_logger(ac_log_level level, const char *message, const char *hint, void *context);

/* Sets where messages of `lowest` level and above go; by default nowhere. Call it before anything else. */
AC_API void ac_set_logger(ac_logger *logger, ac_log_level lowest, void *context);
