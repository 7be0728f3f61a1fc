#include "rpc/emitter.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "client/event.h"
#include "client/result.h"
#include "kafka/cloudevent.h"
#include "rpc/bounds.h"
#include "rpc/rows.h"

/* In the order of emit_all()'s arguments. */
enum { TOPIC, KEY, TYPE, PAYLOAD, ID, SUBJECT, HEADERS, CONTENT_TYPE, DELIVER_AT };

enum { STATEMENT_BYTES = 1 << 20 };

typedef struct {
    ac_bytes parts[EMITTER_COLUMNS];
    uint64_t deliver_at;
} draft;

/* A JSON object, or NULL. */
static char *headers_of(const Aftercommit__V1__Event *event, call_trace context) {
    if (!event->n_headers && !context.parent.data)
        return NULL;
    json_t *headers = json_object();
    for (size_t i = 0; i < event->n_headers; i++) {
        const Aftercommit__V1__Event__HeadersEntry *header = event->headers[i];
        json_object_set_new(headers, header->key, json_string(header->value));
        if (strcasecmp(header->key, AC_HEADER_TRACEPARENT) == 0)
            context = (call_trace){0};
    }
    if (context.parent.data)
        json_object_set_new(headers, AC_HEADER_TRACEPARENT,
                            json_stringn(context.parent.data, context.parent.size));
    if (context.state.data && !json_object_get(headers, TRACESTATE))
        json_object_set_new(headers, TRACESTATE, json_stringn(context.state.data, context.state.size));
    char *text = json_dumps(headers, JSON_COMPACT);
    json_decref(headers);
    return text;
}

static char *new_uuid(void) {
    char hex[33];
    ac_random_hex(16, hex);
    char *id = ac_strdup("xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx");
    for (size_t i = 0, used = 0; id[i]; i++) {
        if (id[i] == 'x')
            id[i] = hex[used++];
        else if (id[i] == 'y')
            id[i] = "89ab"[hex[used++] & 3];
    }
    return id;
}

static void set_payload(draft *event, ac_bytes payload, const char *usual_type) {
    event->parts[PAYLOAD] = payload;
    if (!event->parts[CONTENT_TYPE].data && payload.data)
        event->parts[CONTENT_TYPE] = ac_text_bytes(usual_type);
}

static int64_t wall_us_of(const Google__Protobuf__Timestamp *time) {
    return time->seconds * 1000000 + (time->nanos + 999) / 1000;
}

static void draft_event(const Aftercommit__V1__Event *event, const char *headers, draft *made) {
    *made = (draft){.parts = {[TOPIC] = ac_text_bytes(event->topic),
                              [TYPE] = ac_text_bytes(event->type),
                              [ID] = ac_text_or_null(event->id),
                              [SUBJECT] = ac_text_or_null(event->subject),
                              [HEADERS] = ac_text_bytes(headers),
                              [CONTENT_TYPE] = ac_text_or_null(event->content_type)}};
    if (event->key_kind_case == AFTERCOMMIT__V1__EVENT__KEY_KIND_KEY)
        made->parts[KEY] = ac_text_bytes(event->key);
    if (event->key_kind_case == AFTERCOMMIT__V1__EVENT__KEY_KIND_KEY_BYTES)
        made->parts[KEY] = ac_message_bytes(event->key_bytes);
    if (event->payload_case == AFTERCOMMIT__V1__EVENT__PAYLOAD_JSON)
        set_payload(made, ac_text_bytes(event->json), AC_CONTENT_JSON);
    if (event->payload_case == AFTERCOMMIT__V1__EVENT__PAYLOAD_TEXT)
        set_payload(made, ac_text_bytes(event->text), AC_CONTENT_TEXT);
    if (event->payload_case == AFTERCOMMIT__V1__EVENT__PAYLOAD_DATA)
        set_payload(made, ac_message_bytes(event->data), NULL);
    if (event->deliver_at) {
        const int64_t year_2000_us = 946684800000000;
        made->deliver_at = htobe64(wall_us_of(event->deliver_at) - year_2000_us);
        made->parts[DELIVER_AT] = (ac_bytes){&made->deliver_at, sizeof made->deliver_at};
    }
}

/* The columns and libpq would each hold another copy of a large request. */
static void make_room(emitter *self, pipeline *line, size_t size) {
    size_t bytes = self->bytes;
    if (bytes == self->sent_bytes || bytes - self->sent_bytes + size <= STATEMENT_BYTES)
        return;
    emitter_queue(self, line);
    pipeline_settle(line);
    self->bytes = self->sent_bytes = bytes;
}

static void add_draft(emitter *self, pipeline *line, draft event, Aftercommit__V1__CommitResponse *response) {
    make_room(self, line, event.parts[PAYLOAD].size);
    size_t count = response->n_event_ids;
    if (count == LIMIT_EVENTS)
        failure_set(&line->fault, GRPC_STATUS_OUT_OF_RANGE, "the rows make more than %d events",
                    LIMIT_EVENTS);
    if (self->bytes > LIMIT_EMITTED_BYTES)
        failure_set(&line->fault, GRPC_STATUS_OUT_OF_RANGE, "the events have more than %d bytes together",
                    LIMIT_EMITTED_BYTES);
    if (line->fault.code)
        return;
    char *id = event.parts[ID].data ? ac_copy(event.parts[ID].data, event.parts[ID].size) : new_uuid();
    if ((count & (count - 1)) == 0)
        response->event_ids = ac_realloc((void *)response->event_ids, 2 * count, sizeof(char *));
    response->event_ids[response->n_event_ids++] = id;
    if (!event.parts[ID].data)
        event.parts[ID] = ac_text_bytes(id);
    for (size_t i = 0; i < EMITTER_COLUMNS; i++) {
        self->columns[i].type = i == KEY || i == PAYLOAD ? AC_PG_BYTEA : AC_PG_TEXT_TYPE;
        ac_pg_array_add(&self->columns[i], event.parts[i]);
        self->bytes += event.parts[i].size;
    }
    self->columns[DELIVER_AT].type = (ac_pg_type)TYPE_TIMESTAMPTZ;
    /* An id that is too long is the database's to refuse. */
    pipeline_charge(line, AC_MIN(event.parts[ID].size, LIMIT_KEY_BYTES) + 4);
}

static const char *content_type_of(Oid type) {
    return type == TYPE_BYTEA                        ? NULL
           : type == TYPE_JSON || type == TYPE_JSONB ? AC_CONTENT_JSON
                                                     : AC_CONTENT_TEXT;
}

static void add_rows(emitter *self, pipeline *line, const Aftercommit__V1__FromRows *from,
                     const draft *template, Aftercommit__V1__CommitResponse *response) {
    const Aftercommit__V1__Result *result = response->results[from->statement];
    bool has_column = from->payload_case == AFTERCOMMIT__V1__FROM_ROWS__PAYLOAD_PAYLOAD_COLUMN;
    const char *names[EMITTER_COLUMNS] = {[KEY] = from->key_column,
                                          [ID] = from->id_column,
                                          [SUBJECT] = from->subject_column,
                                          [PAYLOAD] = has_column ? from->payload_column : NULL};
    size_t columns[EMITTER_COLUMNS] = {0};
    if (!result->n_columns)
        failure_set(&line->fault, GRPC_STATUS_INVALID_ARGUMENT,
                    "from_rows names it, but it has no RETURNING");
    for (size_t part = 0; part < EMITTER_COLUMNS; part++)
        if (names[part] && *names[part])
            rows_find_column(line, result, names[part], &columns[part]);
    if (line->fault.code) {
        line->fault.statement_number = from->statement + 1;
        return;
    }
    char **json = from->payload_case && !has_column ? rows_as_json(line, result) : NULL;
    for (size_t row = 0; row < result->n_rows && !line->fault.code; row++) {
        draft event = *template;
        for (size_t part = 0; part < EMITTER_COLUMNS; part++)
            if (names[part] && *names[part])
                event.parts[part] = ac_value_bytes(result->rows[row]->values[columns[part]]);
        if (has_column)
            set_payload(&event, event.parts[PAYLOAD],
                        content_type_of(result->columns[columns[PAYLOAD]]->type_oid));
        if (json)
            set_payload(&event, ac_text_bytes(json[row]), AC_CONTENT_JSON);
        add_draft(self, line, event, response);
    }
    for (size_t row = 0; json && row < result->n_rows; row++)
        free(json[row]);
    free((void *)json);
}

void emitter_add(emitter *self, pipeline *line, const Aftercommit__V1__Event *event, call_trace context,
                 Aftercommit__V1__CommitResponse *response) {
    if (line->fault.code || (event->from_rows && !pipeline_settle(line)))
        return;
    char *headers = headers_of(event, context);
    draft made;
    draft_event(event, headers, &made);
    if (event->from_rows)
        add_rows(self, line, event->from_rows, &made, response);
    else
        add_draft(self, line, made, response);
    free(headers);
}

void emitter_queue(emitter *self, pipeline *line) {
    size_t count = self->columns[TOPIC].count;
    parameter arguments[EMITTER_COLUMNS];
    for (size_t i = 0; i < EMITTER_COLUMNS; i++) {
        arguments[i] = PARAMETER_BINARY(ac_pg_array_bytes(&self->columns[i]));
        if (count == 1) {
            ac_bytes elements = ac_pg_elements(arguments[i].bytes);
            ac_pg_elements_next(&elements, &arguments[i].bytes);
            arguments[i].type = self->columns[i].type;
        }
    }
    const char *sql = count == 1 ? "select aftercommit.emit($1, $2, $3, $4, $5, $6, $7::jsonb, $8, $9)"
                                 : "select aftercommit.emit_all($1, $2, $3, $4, $5, $6, $7, $8, $9) is null";
    if (count)
        pipeline_queue_own(line,
                           &(query){.sql = sql, .parameters = arguments, .parameter_count = EMITTER_COLUMNS});
    for (size_t i = 0; i < EMITTER_COLUMNS; i++)
        ac_buffer_free(&self->columns[i].buffer);
    *self = (emitter){0};
}

bool events_are_delayed(Aftercommit__V1__Event *const *events, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (events[i]->deliver_at && wall_us_of(events[i]->deliver_at) > ac_wall_us())
            return true;
    return false;
}
