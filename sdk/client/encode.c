#include "client/encode.h"

#include <stdlib.h>

#include "client/event.h"
#include "grpc/message.h"

struct ac_scratch {
    ac_scratch *next;
    max_align_t memory[];
};

void *ac_scratch_alloc(ac_scratch **scratch, size_t count, size_t size) {
    ac_scratch *block = ac_alloc(1, sizeof *block + count * size);
    block->next = *scratch;
    *scratch = block;
    return block->memory;
}

void ac_scratch_free(ac_scratch *scratch) {
    for (ac_scratch *next; scratch; scratch = next) {
        next = scratch->next;
        free(scratch);
    }
}

/* A list of pointers to empty messages. */
static void *new_list(ac_scratch **scratch, size_t count, const ProtobufCMessageDescriptor *type) {
    if (!count)
        return NULL;
    void **list = ac_scratch_alloc(scratch, count, sizeof(void *) + type->sizeof_message);
    for (size_t i = 0; i < count; i++) {
        list[i] = (char *)(list + count) + i * type->sizeof_message;
        protobuf_c_message_init(type, list[i]);
    }
    return (void *)list;
}

static void *new_message(ac_scratch **scratch, const ProtobufCMessageDescriptor *type) {
    void *message = ac_scratch_alloc(scratch, 1, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

char *ac_encode_text(const char *text) {
    return (char *)(text ? text : "");
}

static ProtobufCBinaryData encode_bytes(ac_bytes bytes) {
    return (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
}

static void encode_value(const ac_value *value, ac_scratch **scratch, Aftercommit__V1__Value *encoded) {
    if (value->kind == AC_VALUE_TEXT && value->text) {
        encoded->kind_case = AFTERCOMMIT__V1__VALUE__KIND_TEXT;
        encoded->text = ac_encode_text(value->text);
    } else if (value->kind == AC_VALUE_BYTES && value->bytes.data) {
        encoded->kind_case = AFTERCOMMIT__V1__VALUE__KIND_BYTES;
        encoded->bytes = encode_bytes(value->bytes);
    } else if (value->kind == AC_VALUE_INTEGER) {
        encoded->kind_case = AFTERCOMMIT__V1__VALUE__KIND_INTEGER;
        encoded->integer = value->integer;
    } else if (value->kind == AC_VALUE_REAL) {
        encoded->kind_case = AFTERCOMMIT__V1__VALUE__KIND_REAL;
        encoded->real = value->real;
    } else if (value->kind == AC_VALUE_FROM) {
        encoded->kind_case = AFTERCOMMIT__V1__VALUE__KIND_FROM;
        encoded->from = new_message(scratch, &aftercommit__v1__reference__descriptor);
        encoded->from->statement = (uint32_t)value->integer;
        encoded->from->column = ac_encode_text(value->text);
    }
}

static void encode_statement(const ac_statement *statement, ac_scratch **scratch,
                             Aftercommit__V1__Statement *encoded) {
    encoded->sql = ac_encode_text(statement->sql);
    encoded->n_params = statement->param_count;
    encoded->params = new_list(scratch, statement->param_count, &aftercommit__v1__value__descriptor);
    for (size_t i = 0; i < statement->param_count; i++)
        encode_value(&statement->params[i], scratch, encoded->params[i]);
    if (statement->expect_rows) {
        encoded->expectation_case = AFTERCOMMIT__V1__STATEMENT__EXPECTATION_EXPECT_ROWS;
        encoded->expect_rows = AC_MAX(statement->expect_rows, 0);
    }
}

static Aftercommit__V1__FromRows *encode_from_rows(const ac_from_rows *from, ac_scratch **scratch) {
    Aftercommit__V1__FromRows *encoded = new_message(scratch, &aftercommit__v1__from_rows__descriptor);
    encoded->statement = from->statement;
    encoded->key_column = ac_encode_text(from->key_column);
    encoded->id_column = ac_encode_text(from->id_column);
    encoded->subject_column = ac_encode_text(from->subject_column);
    if (from->payload_column) {
        encoded->payload_case = AFTERCOMMIT__V1__FROM_ROWS__PAYLOAD_PAYLOAD_COLUMN;
        encoded->payload_column = ac_encode_text(from->payload_column);
    } else if (from->row_as_json) {
        encoded->payload_case = AFTERCOMMIT__V1__FROM_ROWS__PAYLOAD_ROW_AS_JSON;
        encoded->row_as_json = true;
    }
    return encoded;
}

static void encode_content(const ac_new_event *event, Aftercommit__V1__Event *encoded) {
    if (event->key) {
        encoded->key_kind_case = AFTERCOMMIT__V1__EVENT__KEY_KIND_KEY;
        encoded->key = ac_encode_text(event->key);
    } else if (event->key_bytes.data) {
        encoded->key_kind_case = AFTERCOMMIT__V1__EVENT__KEY_KIND_KEY_BYTES;
        encoded->key_bytes = encode_bytes(event->key_bytes);
    }
    if (event->json) {
        encoded->payload_case = AFTERCOMMIT__V1__EVENT__PAYLOAD_JSON;
        encoded->json = ac_encode_text(event->json);
    } else if (event->text) {
        encoded->payload_case = AFTERCOMMIT__V1__EVENT__PAYLOAD_TEXT;
        encoded->text = ac_encode_text(event->text);
    } else if (event->data.data) {
        encoded->payload_case = AFTERCOMMIT__V1__EVENT__PAYLOAD_DATA;
        encoded->data = encode_bytes(event->data);
    }
}

static void encode_event(const ac_new_event *event, ac_scratch **scratch, Aftercommit__V1__Event *encoded) {
    encoded->topic = ac_encode_text(event->topic);
    encoded->type = ac_encode_text(event->type);
    encoded->id = ac_encode_text(event->id);
    encoded->subject = ac_encode_text(event->subject);
    encoded->content_type = ac_encode_text(event->content_type);
    encode_content(event, encoded);
    encoded->n_headers = event->headers.count;
    encoded->headers =
        new_list(scratch, event->headers.count, &aftercommit__v1__event__headers_entry__descriptor);
    for (size_t i = 0; i < event->headers.count; i++) {
        encoded->headers[i]->key = ac_encode_text(event->headers.items[i].name);
        encoded->headers[i]->value = ac_encode_text(event->headers.items[i].value);
    }
    if (event->deliver_at_us > 0) {
        encoded->deliver_at = new_message(scratch, &google__protobuf__timestamp__descriptor);
        encoded->deliver_at->seconds = event->deliver_at_us / 1000000;
        encoded->deliver_at->nanos = (int32_t)(event->deliver_at_us % 1000000 * 1000);
    }
    if (event->from_rows)
        encoded->from_rows = encode_from_rows(event->from_rows, scratch);
}

ac_status ac_encode_work(const ac_work *work, ac_scratch **scratch, ac_encoded_work *encoded,
                         ac_error *error) {
    aftercommit__v1__transact_request__execute__init(encoded);
    for (size_t i = 0; i < work->event_count; i++)
        if (ac_new_event_check(&work->events[i], error) != AC_OK)
            return ac_wrap(error, "events[%zu]", i);
    encoded->n_statements = work->statement_count;
    encoded->statements = new_list(scratch, work->statement_count, &aftercommit__v1__statement__descriptor);
    for (size_t i = 0; i < work->statement_count; i++)
        encode_statement(&work->statements[i], scratch, encoded->statements[i]);
    encoded->n_events = work->event_count;
    encoded->events = new_list(scratch, work->event_count, &aftercommit__v1__event__descriptor);
    for (size_t i = 0; i < work->event_count; i++)
        encode_event(&work->events[i], scratch, encoded->events[i]);
    encoded->n_cancel_ids = work->cancel_count;
    encoded->cancel_ids = (char **)work->cancel_ids;
    size_t size = protobuf_c_message_get_packed_size(&encoded->base);
    if (size > AC_GRPC_MAX_BYTES - 1024) /* The rest of a request is small. */
        return ac_fail(error, AC_REJECT, "the work has %zu bytes, and a request may have %d", size,
                       AC_GRPC_MAX_BYTES);
    return AC_OK;
}
