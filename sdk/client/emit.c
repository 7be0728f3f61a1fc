#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "client/event.h"
#include "client/json.h"
#include "pg/query.h"

ac_status ac_new_event_check(const ac_new_event *event, ac_error *error) {
    if (event->key && event->key_bytes.data)
        return ac_fail(error, AC_REJECT, "the event has both key and key_bytes");
    if (!!event->json + !!event->text + !!event->data.data > 1)
        return ac_fail(error, AC_REJECT, "the event has more than one of json, text and data");
    if (event->from_rows && event->from_rows->payload_column && event->from_rows->row_as_json)
        return ac_fail(error, AC_REJECT, "from_rows has both payload_column and row_as_json");
    for (size_t i = 0; i < event->headers.count; i++)
        if (!event->headers.items[i].name || !event->headers.items[i].value)
            return ac_fail(error, AC_REJECT, "the event's header at index %zu has no name or no value", i);
    return AC_OK;
}

static ac_status check_emit(PGconn *conn, const ac_new_event *event, ac_error *error) {
    AC_TRY(ac_new_event_check(event, error));
    if (event->from_rows)
        return ac_fail(error, AC_REJECT, "from_rows works only through the sidecar");
    const char *text = event->json ? event->json : event->text;
    if (text && !ac_utf8_valid(text, strlen(text)))
        return ac_fail(error, AC_REJECT, "the payload is not UTF-8; pass it as data");
    if (PQpipelineStatus(conn) != PQ_PIPELINE_OFF || PQtransactionStatus(conn) == PQTRANS_ACTIVE)
        return ac_fail(error, AC_REJECT, "the connection is busy with another query");
    return event->json ? ac_json_check(event->json, error) : AC_OK;
}

static ac_status encode_headers(ac_pairs pairs, char **json, ac_error *error) {
    json_t *headers = json_object();
    bool valid = true;
    for (size_t i = 0; i < pairs.count; i++)
        valid &= json_object_set_new(headers, pairs.items[i].name, json_string(pairs.items[i].value)) == 0;
    *json = valid && pairs.count ? json_dumps(headers, JSON_COMPACT) : NULL;
    json_decref(headers);
    return valid ? AC_OK : ac_fail(error, AC_REJECT, "a header is not UTF-8");
}

/* Text travels as bytes both ways, because the caller's connection may have any encoding. */
static PGresult *call_emit(PGconn *conn, const ac_new_event *event, const char *headers) {
    const char *text = event->json ? event->json : event->text;
    const char *usual_type = event->json ? AC_CONTENT_JSON : event->text ? AC_CONTENT_TEXT : NULL;
    char delay[32];
    (void)snprintf(delay, sizeof delay, "%" PRId64 " microseconds", event->deliver_at_us);
    const ac_bytes arguments[] = {
        ac_text_bytes(event->topic),
        event->key ? ac_text_bytes(event->key) : event->key_bytes,
        ac_text_bytes(event->type),
        text ? ac_text_bytes(text) : event->data,
        ac_text_or_null(event->id),
        ac_text_or_null(event->subject),
        ac_text_bytes(headers),
        ac_text_or_null(event->content_type ? event->content_type : usual_type),
        ac_text_bytes(event->deliver_at_us ? delay : NULL),
    };
    const char *values[AC_COUNT(arguments)];
    int sizes[AC_COUNT(arguments)];
    int formats[AC_COUNT(arguments)];
    for (size_t i = 0; i < AC_COUNT(arguments); i++) {
        values[i] = arguments[i].data;
        sizes[i] = (int)AC_MIN(arguments[i].size, INT32_MAX);
        formats[i] = 1;
    }
    return PQexecParams(
        conn,
        "select convert_to(aftercommit.emit(convert_from($1, 'UTF8'), $2::bytea, "
        "convert_from($3, 'UTF8'), $4::bytea, convert_from($5, 'UTF8'), convert_from($6, 'UTF8'), "
        "convert_from($7, 'UTF8')::jsonb, convert_from($8, 'UTF8'), "
        "'epoch'::timestamptz + $9::text::interval), 'UTF8')",
        AC_COUNT(arguments), NULL, values, sizes, formats, 1);
}

ac_status ac_emit(PGconn *conn, const ac_new_event *event, char id[AC_EVENT_ID_SIZE], ac_error *error) {
    char *headers = NULL;
    if (check_emit(conn, event, error) != AC_OK || encode_headers(event->headers, &headers, error) != AC_OK)
        return ac_wrap(error, "could not emit");
    PGresult *rows = call_emit(conn, event, headers);
    /* Without the connection, a refusal by a read-only server does not close it: that is for the caller to
     * decide. */
    ac_status status = ac_pg_check(PQresultErrorField(rows, PG_DIAG_SQLSTATE) ? NULL : conn, rows, error);
    if (status == AC_OK && id)
        (void)snprintf(id, AC_EVENT_ID_SIZE, "%s", PQgetvalue(rows, 0, 0));
    PQclear(rows);
    free(headers);
    return status;
}
