/* Installing and upgrading the parts of the `aftercommit` schema. */
#pragma once

#include <libpq-fe.h>

#include "base/buffer.h"
#include "base/embedded.h"
#include "base/error.h"

typedef struct {
    const char *name;
    /* Named "<version>/<anything>.sql". A version's files run in the order of their names. A released version
     * never changes. One that older programs cannot work with also raises schema_version.needs. */
    const ac_embedded *files;
} ac_pg_schema;

/* The newest version that this program knows. */
int ac_pg_schema_version(const ac_pg_schema *schema);

/* Appends a script that brings `schema` up to date from any version, inside the caller's transaction. */
void ac_pg_migration(const ac_pg_schema *schema, ac_buffer *script);

/* Brings `schema` up to date. If it is, this takes no lock and needs no right to create anything. AC_FATAL if
 * a grant is missing, or the schema is too new for this program. */
AC_MUST_USE ac_status ac_pg_migrate(PGconn *conn, const ac_pg_schema *schema, ac_error *error);
