#include "operate/reconcile_query.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "pg/value.h"

enum { JSON_OID = 114, JSONB_OID = 3802 };

/* As people paste it: perhaps with a byte order mark, a semicolon or a comment at the end. */
static char *subquery(const reconcile_settings *settings) {
    char *query = ac_trim(ac_strdup(settings->query));
    for (char *end; (end = strrchr(query, ';')) && !strchr(end, '\''); ac_trim(query)) {
        const char *rest = end + 1 + strspn(end + 1, " \t\r\n");
        if (*rest && (strncmp(rest, "--", 2) != 0 || strchr(rest, '\n')))
            break;
        *end = '\0';
    }
    char *wrapped = ac_format("(%s\n) q", query);
    free(query);
    return wrapped;
}

/* 0 if there is no such column. */
static Oid type_of(const PGresult *columns, const char *name) {
    int column = PQfnumber(columns, name);
    return column < 0 ? 0 : PQftype(columns, column);
}

static const char *identity(const PGresult *columns) {
    return type_of(columns, "row_id") ? "q.row_id" : "q.key";
}

char *reconcile_probe_sql(const reconcile_settings *settings) {
    char *from = subquery(settings);
    char *sql = ac_format("select * from %s limit 0", from);
    free(from);
    return sql;
}

ac_status reconcile_check_columns(const reconcile_settings *settings, const PGresult *columns,
                                  ac_error *error) {
    if (!type_of(columns, "key") && !type_of(columns, "row_id")) {
        ac_fail(error, AC_REJECT, "the query has no column named key");
        return ac_hint(error, "name the one that identifies a row, as in: select o.id as key, ...");
    }
    if (!settings->topic && !type_of(columns, "topic"))
        return ac_fail(error, AC_REJECT,
                       "the events need a topic: as a setting, or as a column of the query");
    if (!settings->type && !type_of(columns, "type"))
        return ac_fail(error, AC_REJECT, "the events need a type: as a setting, or as a column of the query");
    return AC_OK;
}

char *reconcile_list_sql(const reconcile_settings *settings, const PGresult *columns) {
    char *from = subquery(settings);
    char *sql = ac_format(
        "with found as materialized (select %s::text as item, row_number() over () as seq from %s), "
        "due as materialized (select item, min(seq) as seq from found where octet_length(item) <= 1000 and "
        " (select at >= $3 from aftercommit.reconciled r where r.name = $1 and r.row_id = item) is not true "
        " group by item), "
        "listed as (insert into aftercommit.worklist select $2, seq, item from due where not $4) "
        "select jsonb_build_object('found', count(*), 'due', (select count(*) from due), "
        " 'unnamed', count(*) filter (where (octet_length(item) <= 1000) is not true), "
        " 'first', array(select item from due order by seq limit 10)) from found",
        identity(columns), from);
    free(from);
    return sql;
}

static const char *key_sql(Oid type) {
    return !type ? "null" : type == AC_PG_BYTEA ? "q.key" : "convert_to(q.key::text, 'UTF8')";
}

static const char *payload_sql(Oid type) {
    if (!type)
        return "convert_to(row_to_json(q.*)::text, 'UTF8')";
    return type == AC_PG_BYTEA ? "q.payload" : "convert_to(q.payload::text, 'UTF8')";
}

static const char *content_type_sql(Oid payload_type) {
    if (!payload_type || payload_type == JSON_OID || payload_type == JSONB_OID)
        return "'application/json'";
    return payload_type == AC_PG_BYTEA ? "null" : "'text/plain; charset=utf-8'";
}

char *reconcile_emit_sql(const reconcile_settings *settings, const PGresult *columns) {
    char *from = subquery(settings);
    Oid payload = type_of(columns, "payload");
    /* The row ids take the type of their column, so that its index can serve. */
    char *sql =
        ac_format("select aftercommit.op_reconcile_emit($1, $2, $3, $4, $5, $6, array("
                  "select row(%s::text, coalesce($8::text, %s), %s, coalesce($9::text, %s), %s, %s, %s, %s)"
                  "::aftercommit.reconcile_row from %s where %s = any ($7)))",
                  identity(columns), type_of(columns, "topic") ? "q.topic::text" : "null",
                  key_sql(type_of(columns, "key")), type_of(columns, "type") ? "q.type::text" : "null",
                  payload_sql(payload), type_of(columns, "subject") ? "q.subject::text" : "null",
                  type_of(columns, "headers") ? "q.headers::jsonb" : "null",
                  type_of(columns, "content_type") ? "q.content_type::text" : content_type_sql(payload), from,
                  identity(columns));
    free(from);
    return sql;
}
