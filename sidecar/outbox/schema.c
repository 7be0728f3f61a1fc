#include "outbox/schema.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "consumer/schema.h"
#include "pg/connect.h"
#include "pg/migrate.h"
#include "pg/query.h"

enum { MAX_SOURCE_SIZE = 100, MAX_TOPIC_SIZE = 249, TIMEOUT_MS = 10000 };

extern const ac_embedded outbox_sql[];
static const ac_pg_schema outbox_schema = {"outbox", outbox_sql};
static const ac_pg_schema *const schemas[] = {&outbox_schema, &ac_inbox_schema};

int schema_outbox_version(void) {
    return ac_pg_schema_version(&outbox_schema);
}

static size_t name_span(const char *text) {
    return strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
}

ac_status schema_check_settings(const config *settings, ac_error *error) {
    const char *source = settings->source;
    if (source && (source[name_span(source)] || strlen(source) > MAX_SOURCE_SIZE)) {
        ac_fail(error, AC_FATAL, "source: \"%s\" cannot be part of a topic's name", source);
        return ac_hint(error, "use up to %d letters, digits, dots, hyphens and underscores", MAX_SOURCE_SIZE);
    }
    for (size_t i = 0; i < settings->topics.count; i++) {
        const char *pattern = settings->topics.items[i];
        const char *rest = pattern + name_span(pattern);
        if (!*pattern || rest - pattern > MAX_TOPIC_SIZE || (*rest && strcmp(rest, "*") != 0)) {
            ac_fail(error, AC_FATAL, "topics: \"%s\" is no topic name or pattern", pattern);
            return ac_hint(error,
                           "use up to %d letters, digits, dots, hyphens and underscores, with an "
                           "optional * at the end; separate topics with commas",
                           MAX_TOPIC_SIZE);
        }
    }
    return AC_OK;
}

/* schema_check_settings() has left nothing in these names that SQL would act on. */
void schema_registration(const config *settings, ac_buffer *sql) {
    ac_buffer_printf(sql, "select aftercommit.register('%s', array[", settings->source);
    if (!settings->topics.count)
        ac_buffer_printf(sql, "'%s', '%s.*'", settings->source, settings->source);
    for (size_t i = 0; i < settings->topics.count; i++)
        ac_buffer_printf(sql, "%s'%s'", i ? ", " : "", settings->topics.items[i]);
    ac_buffer_printf(sql, "], %" PRId64 ")", settings->max_event_bytes);
}

static void add_grants(const char *role, ac_buffer *script) {
    static const char *const rights[] = {"usage on", "select, insert, update, delete on all tables in",
                                         "usage, select on all sequences in", "execute on all functions in"};
    for (size_t i = 0; i < AC_COUNT(rights); i++) {
        ac_buffer_printf(script, "grant %s schema aftercommit to \"", rights[i]);
        for (const char *at = role; *at; at++)
            ac_buffer_printf(script, "%s%c", *at == '"' ? "\"" : "", *at);
        ac_buffer_add_text(script, "\";\n");
    }
}

void schema_script(const config *settings, const char *role, ac_buffer *script) {
    ac_buffer_add_text(script, "begin isolation level read committed;\n");
    for (size_t i = 0; i < AC_COUNT(schemas); i++)
        ac_pg_migration(schemas[i], script);
    if (settings->source) {
        schema_registration(settings, script);
        ac_buffer_add_text(script, ";\n");
    }
    if (role)
        add_grants(role, script);
    ac_buffer_add_text(script, "commit;\n");
}

static ac_status record_settings(PGconn *conn, const config *settings, ac_error *error) {
    int64_t deadline_ms = ac_now_ms() + TIMEOUT_MS;
    ac_status status =
        ac_pg_run(conn, AC_PG_PLAIN("select aftercommit.check_grants()"), deadline_ms, NULL, error);
    if (status == AC_OK && settings->source) {
        ac_buffer sql = {0};
        schema_registration(settings, &sql);
        status = ac_pg_transact(conn, AC_PG_PLAIN(sql.data), deadline_ms, NULL, error);
        ac_buffer_free(&sql);
    }
    if (strcmp(status == AC_OK ? "" : error->sqlstate, "42501") == 0)
        ac_hint(error, "have the schema's owner run the output of `aftercommit migrate --print --role %s`",
                PQuser(conn));
    return status == AC_OK ? AC_OK : ac_wrap(error, "could not use the outbox");
}

ac_status schema_install(const config *settings, ac_error *error) {
    ac_database database = config_database(settings);
    PGconn *conn;
    ac_status status = ac_pg_connect(&database, AC_PG_PRIMARY, "aftercommit migrate", &conn, error);
    for (size_t i = 0; i < AC_COUNT(schemas) && status == AC_OK; i++)
        status = ac_pg_migrate(conn, schemas[i], error);
    if (status == AC_OK)
        status = record_settings(conn, settings, error);
    PQfinish(conn);
    return status;
}
