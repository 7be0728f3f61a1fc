#include "pg/migrate.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "pg/connect.h"
#include "pg/query.h"
#include "pg/value.h"

enum { READ_TIMEOUT_MS = 10000, MIGRATION_TIMEOUT_MS = 600000 };

static const char prologue[] =
    "do $migration$ begin\n"
    "perform pg_advisory_xact_lock(hashtext('aftercommit.migration'));\n"
    "if not exists (select from pg_namespace where nspname = 'aftercommit') then\n"
    "  create schema aftercommit;\n"
    "end if;\n"
    "if to_regclass('aftercommit.schema_version') is null then\n"
    "  create table aftercommit.schema_version (\n"
    "    part text primary key, version int not null default 0, needs int not null default 1);\n"
    "end if;\n"
    "end $migration$;\n";

static int version_of(const ac_embedded *file) {
    return (int)strtol(file->name, NULL, 10);
}

int ac_pg_schema_version(const ac_pg_schema *schema) {
    int newest = 0;
    for (const ac_embedded *file = schema->files; file->name; file++)
        newest = AC_MAX(newest, version_of(file));
    return newest;
}

void ac_pg_migration(const ac_pg_schema *schema, ac_buffer *script) {
    ac_buffer_printf(script,
                     "%sinsert into aftercommit.schema_version values ('%s') on conflict do nothing;\n",
                     prologue, schema->name);
    for (int version = 1; version <= ac_pg_schema_version(schema); version++) {
        ac_buffer_printf(
            script,
            "\ndo $migration$ begin\n"
            "update aftercommit.schema_version set version = %d where part = '%s' and version < %d;\n"
            "if not found then return; end if;\n",
            version, schema->name, version);
        for (const ac_embedded *file = schema->files; file->name; file++)
            if (version_of(file) == version)
                ac_buffer_printf(script, "execute $file$\n%s$file$;\n", file->data);
        ac_buffer_add_text(script, "revoke all on all functions in schema aftercommit from public;\n"
                                   "end $migration$;\n");
    }
}

static ac_status read_version(PGconn *conn, const ac_pg_schema *schema, int *version, int *needs,
                              ac_error *error) {
    PGresult *rows;
    ac_status status =
        ac_pg_run(conn,
                  AC_PG_SQL("select version, needs from aftercommit.schema_version where part = $1",
                            AC_PG_TEXT(schema->name)),
                  ac_now_ms() + READ_TIMEOUT_MS, &rows, error);
    bool found = PQntuples(rows) > 0;
    *version = found ? (int)ac_pg_int(rows, 0, 0) : 0;
    *needs = found ? (int)ac_pg_int(rows, 0, 1) : 0;
    PQclear(rows);
    return status != AC_OK && strcmp(error->sqlstate, "42P01") == 0 ? AC_OK : status;
}

static ac_status upgrade(PGconn *conn, const ac_pg_schema *schema, ac_error *error) {
    ac_buffer script = {0};
    ac_buffer_add_text(&script, "begin isolation level read committed; set local statement_timeout = 0;\n");
    ac_pg_migration(schema, &script);
    ac_buffer_add_text(&script, "commit");
    ac_status status = ac_pg_script(conn, script.data, ac_now_ms() + MIGRATION_TIMEOUT_MS, error);
    ac_buffer_free(&script);
    if (status != AC_OK)
        ac_pg_abandon(conn);
    return status;
}

ac_status ac_pg_migrate(PGconn *conn, const ac_pg_schema *schema, ac_error *error) {
    int known = ac_pg_schema_version(schema);
    int version;
    int needs;
    ac_status status = read_version(conn, schema, &version, &needs, error);
    bool readable = status == AC_OK;
    if (readable && needs > known) {
        ac_fail(error, AC_FATAL,
                "the %s schema is version %d and needs a program that knows version %d; this one knows %d",
                schema->name, version, needs, known);
        return ac_hint(error, "upgrade Aftercommit");
    }
    if (readable && version < known) {
        ac_log(AC_LOG_INFO, "migrating the %s schema from version %d to %d", schema->name, version, known);
        status = upgrade(conn, schema, error);
    }
    if (status == AC_OK)
        return AC_OK;
    if (status == AC_REJECT)
        error->status = AC_FATAL;
    if (strcmp(error->sqlstate, "42501") == 0)
        ac_hint(error, "%shave the schema's owner run the output of `aftercommit migrate --print --role %s`",
                readable && version == 0 ? "grant CREATE on the database to this role, or " : "",
                PQuser(conn));
    return ac_wrap(error, "could not %s the %s schema", readable ? "install" : "read", schema->name);
}
