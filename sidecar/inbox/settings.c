#include "inbox/settings.h"

#include <string.h>

#include "base/file.h"
#include "config/value.h"

#define ROW(name, type, member, ...)                                                                         \
    {.key = name, .kind = SETTING_##type, .offset = offsetof(subscription_settings, member), __VA_ARGS__}

static const setting rows[] = {
    ROW("topics", LIST, topics, NULL, "The topics to read.", .required = true),
    ROW("types", LIST, types, NULL,
        "Only events of these types; `*` as a suffix matches anything. By default all."),
    ROW("group", TEXT, group, NULL, "The Kafka consumer group. By default `source.name`."),
    ROW("start", CHOICE, start, "earliest",
        "Where to begin in a topic that this subscription has never read.",
        .choices = "earliest|latest|committed"),
    ROW("workers", INT, workers, "16", "The most events being handled at once.", .min = 1, .max = 1024),
    ROW("timeout", DURATION, timeout_ms, "30s", "How long the service has to answer.", .min = 10,
        .max = 3600000),
    ROW("retry.max_attempts", INT, max_attempts, "20", "Attempts before an event is dead.", .min = 1,
        .max = 1000000),
    ROW("retry.backoff", DURATION, backoff_ms, "1s",
        "The pause after the first failure. It doubles, with jitter.", .min = 1),
    ROW("retry.max_backoff", DURATION, max_backoff_ms, "5m", "The longest pause between attempts.", .min = 1),
    ROW("release_dead_keys", BOOL, release_dead_keys, "false",
        "Lets a dead event's key go on, giving up its order."),
    ROW("dead_letters", BOOL, dead_letters, "true", "Publishes dead events to `<topic>-dlt`."),
    ROW("claim_retention", DURATION, claim_retention_ms, "7d", "How long handled events are remembered.",
        .min = 1000),
    ROW("check.entity", TEXT, check.entity.name, NULL,
        "With check.owner: the entity that each event is about."),
    ROW("check.table", TEXT, check.entity.table, NULL,
        "Without check.owner: the table that each event is about."),
    ROW("check.id", LIST, check.entity.id_columns, NULL,
        "The table's id column or columns. By default `id`."),
    ROW("check.columns", LIST, check.entity.columns, NULL, "The table's columns to hand to the service."),
    ROW("check.when", PAIRS, check.when, NULL,
        "Skips the event unless each of these columns has one of its values."),
    ROW("check.id_from", TEXT, check.id_from, NULL,
        "Where the row's id is: `subject`, `key` or `header:NAME`. By default the subject, or else the key."),
    ROW("check.on_absent", CHOICE, check.on_absent, "retry", "What to do if there is no such row.",
        .choices = "retry|deliver|skip"),
    ROW("check.wait", DURATION, check.wait_ms, "1s",
        "How long to wait for a reader that is behind before parking the event.", .min = 1, .max = 60000),
    ROW("check.owner.address", TEXT, check.owner.address, NULL,
        "The owner's `owner.listen` or `owner.socket`."),
    ROW("check.owner.token", SECRET, check.owner.token, NULL, "One of the owner's `owner.token`."),
    ROW("check.owner.tls.enabled", BOOL, check.owner.tls, "false", "Uses TLS. Any of the files implies it."),
    ROW("check.owner.tls.ca_file", TEXT, check.owner.ca_file, NULL,
        "Who signed the owner's certificate. By default the system's authorities."),
    ROW("check.owner.tls.cert_file", TEXT, check.owner.cert_file, NULL, "A client certificate."),
    ROW("check.owner.tls.key_file", TEXT, check.owner.key_file, NULL, "The client certificate's key."),
    ROW("check.database.url", SECRET, check.primary.url, NULL,
        "The primary that has the table. By default the service's own database."),
    ROW("check.database.password", SECRET, check.primary.password, NULL,
        "The password for check.database.url and check.replica.url, if they have none."),
    ROW("check.replica.url", SECRET, check.replica_url, NULL,
        "A replica to ask before check.database.url, or alone."),
    ROW("http.url", SECRET, http.url, NULL, "Where to POST each event."),
    ROW("http.headers", PAIRS, http.headers, NULL, "Headers for every request."),
    ROW("http.pass_headers", LIST, http.pass_headers, NULL, "The record's own headers to pass on."),
    ROW("http.credential", SECRET, http.credential, NULL,
        "The whole value of the credential's header, such as `Bearer KEY`."),
    ROW("http.credential_header", TEXT, http.credential_header, NULL,
        "The header that carries the credential. By default Authorization."),
    ROW("http.signing_secret", SECRET, http.signing_secret, NULL,
        "Standard Webhooks secrets (`whsec_...`), separated by white space. Each signs every request."),
    ROW("http.tls.ca_file", TEXT, http.ca_file, NULL,
        "Who signed the server's certificate. By default the system's authorities."),
    ROW("http.tls.cert_file", TEXT, http.cert_file, NULL, "A client certificate."),
    ROW("http.tls.key_file", TEXT, http.key_file, NULL, "The client certificate's key."),
    ROW("http.allow_statements", BOOL, http.allow_statements, "false",
        "Lets responses carry SQL statements and events. Only for the service itself."),
};

const setting_group subscriptions_group = {rows, AC_COUNT(rows), sizeof(subscription_settings)};

bool check_is_remote(const check_settings *check) {
    return check->owner.address || ac_secret_is_set(check->primary.url) ||
           ac_secret_is_set(check->replica_url);
}

/* The first key that starts with `prefix` and that has been given, or NULL. */
static const char *given_under(const subscription_settings *settings, const char *prefix) {
    for (const setting *row = rows; row < rows + AC_COUNT(rows); row++)
        if (!row->fallback && strncmp(row->key, prefix, strlen(prefix)) == 0 && setting_is_set(row, settings))
            return row->key;
    return NULL;
}

/* A key that would have no effect is a mistake, and ignoring it could leave events unchecked. */
static ac_status needs(const subscription_settings *settings, const char *prefix, bool met, const char *what,
                       ac_error *error) {
    const char *key = met ? NULL : given_under(settings, prefix);
    return key ? ac_fail(error, AC_FATAL, "%s needs %s", key, what) : AC_OK;
}

ac_status subscription_check_settings(const subscription_settings *settings, ac_error *error) {
    const check_settings *check = &settings->check;
    const entity_settings *what = &check->entity;
    AC_TRY(needs(settings, "http.", ac_secret_is_set(settings->http.url), "http.url", error));
    AC_TRY(needs(settings, "check.", what->name || what->table, "check.entity or check.table", error));
    if (check->on_absent != AC_ON_ABSENT_RETRY && !what->name && !what->table)
        return ac_fail(error, AC_FATAL, "check.on_absent needs check.entity or check.table");
    AC_TRY(needs(settings, "check.owner.", check->owner.address, "check.owner.address", error));
    AC_TRY(needs(settings, "check.entity", check->owner.address, "check.owner.address", error));
    if (check->owner.address && (what->table || what->id_columns.count || what->columns.count)) {
        ac_fail(error, AC_FATAL, "check.table, check.id and check.columns do not go with check.owner");
        return ac_hint(error, "the owner declares them; name its entity in check.entity");
    }
    return AC_OK;
}
