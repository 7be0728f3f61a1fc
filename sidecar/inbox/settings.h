/* An item of `subscriptions`, and what it means to the engine. No I/O. */
#pragma once

#include "aftercommit/consumer.h"
#include "config/config.h"
#include "owner/entity.h"

typedef struct {
    ac_secret url;
    ac_pairs headers;
    setting_list pass_headers;
    ac_secret credential;
    const char *credential_header;
    ac_secret signing_secret;
    const char *ca_file;
    const char *cert_file;
    const char *key_file;
    bool allow_statements;
} webhook_settings;

typedef struct {
    entity_settings entity;
    ac_pairs when;
    const char *id_from;
    int on_absent;
    int64_t wait_ms;
    ac_endpoint owner;
    ac_database primary;
    ac_secret replica_url;
} check_settings;

typedef struct {
    const char *name;
    setting_list topics;
    setting_list types;
    const char *group;
    int start;
    int64_t workers;
    int64_t timeout_ms;
    int64_t max_attempts;
    int64_t backoff_ms;
    int64_t max_backoff_ms;
    bool release_dead_keys;
    bool dead_letters;
    int64_t claim_retention_ms;
    check_settings check;
    webhook_settings http;
} subscription_settings;

/* Refuses keys that do not fit together. */
AC_MUST_USE ac_status subscription_check_settings(const subscription_settings *settings, ac_error *error);

/* Whether the check asks anyone but the service's own database. */
bool check_is_remote(const check_settings *check);
