/* The JSON is rewritten in the wire format, so that it passes the same checks as a gRPC request. */
#include "inbox/json_message.h"

#include <ctype.h>
#include <endian.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "grpc/message.h"
#include "inbox/base64.h"

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_DELIMITED = 2 };

static ac_status write_message(const ProtobufCMessageDescriptor *type, json_t *object, ac_buffer *wire,
                               ac_error *error);

static void write_varint(ac_buffer *wire, uint64_t number) {
    do {
        ac_buffer_add(wire, &(uint8_t){(uint8_t)((number & 0x7f) | (number > 0x7f ? 0x80 : 0))}, 1);
        number >>= 7;
    } while (number);
}

static void write_number(ac_buffer *wire, uint32_t field, int64_t number) {
    write_varint(wire, field << 3 | WIRE_VARINT);
    write_varint(wire, (uint64_t)number);
}

static void write_bytes(ac_buffer *wire, uint32_t field, const void *data, size_t size) {
    write_varint(wire, field << 3 | WIRE_DELIMITED);
    write_varint(wire, size);
    ac_buffer_add(wire, size ? data : "", size);
}

static void write_double(ac_buffer *wire, uint32_t field, double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    bits = htole64(bits);
    write_varint(wire, field << 3 | WIRE_FIXED64);
    ac_buffer_add(wire, &bits, sizeof bits);
}

static ac_status write_timestamp(const char *text, ac_buffer *wire, ac_error *error) {
    struct tm parts = {0};
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    int nanos = 0;
    if (rest && *rest == '.')
        for (int unit = 100000000; isdigit((unsigned char)*++rest); unit /= 10)
            nanos += (*rest - '0') * unit;
    rest = rest ? strptime(rest, "%z", &parts) : NULL;
    if (!rest || *rest)
        return ac_fail(error, AC_REJECT, "expected a time such as 2030-01-31T12:00:00Z");
    long offset_s = parts.tm_gmtoff;
    write_number(wire, 1, timegm(&parts) - offset_s);
    write_number(wire, 2, nanos);
    return AC_OK;
}

static ac_status write_nested(const ProtobufCFieldDescriptor *field, json_t *value, ac_buffer *wire,
                              ac_error *error) {
    const ProtobufCMessageDescriptor *type = field->descriptor;
    ac_buffer inner = {0};
    ac_status status = AC_OK;
    if (field->type == PROTOBUF_C_TYPE_BYTES) {
        if (!json_is_string(value) || !base64_decode(json_string_value(value), &inner))
            status = ac_fail(error, AC_REJECT, "expected base64");
    } else if (strcmp(type->name, "google.protobuf.Timestamp") == 0) {
        status = write_timestamp(json_string_value(value), &inner, error);
    } else {
        status = write_message(type, value, &inner, error);
    }
    write_bytes(wire, field->id, inner.data, inner.size);
    ac_buffer_free(&inner);
    return status;
}

static ac_status write_integer(const ProtobufCFieldDescriptor *field, json_t *value, ac_buffer *wire,
                               ac_error *error) {
    int64_t number = json_integer_value(value);
    bool valid =
        json_is_integer(value) || (json_is_string(value) && ac_parse_int(json_string_value(value), &number));
    if (!valid || (field->type == PROTOBUF_C_TYPE_UINT32 && (number < 0 || number > UINT32_MAX)))
        return ac_fail(error, AC_REJECT, "expected a whole number in the field's range");
    write_number(wire, field->id, number);
    return AC_OK;
}

static ac_status write_value(const ProtobufCFieldDescriptor *field, json_t *value, ac_buffer *wire,
                             ac_error *error) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
    case PROTOBUF_C_TYPE_BYTES:
        return write_nested(field, value, wire, error);
    case PROTOBUF_C_TYPE_STRING:
        write_bytes(wire, field->id, json_string_value(value), json_string_length(value));
        return json_is_string(value) ? AC_OK : ac_fail(error, AC_REJECT, "expected a string");
    case PROTOBUF_C_TYPE_BOOL:
        write_number(wire, field->id, json_is_true(value));
        return json_is_boolean(value) ? AC_OK : ac_fail(error, AC_REJECT, "expected true or false");
    case PROTOBUF_C_TYPE_DOUBLE:
        write_double(wire, field->id, json_number_value(value));
        return json_is_number(value) ? AC_OK : ac_fail(error, AC_REJECT, "expected a number");
    default:
        return write_integer(field, value, wire, error);
    }
}

/* protobuf-c knows a map only as a list of the entries that protoc makes up. */
static bool is_map(const ProtobufCFieldDescriptor *field) {
    return field->type == PROTOBUF_C_TYPE_MESSAGE &&
           strstr(((const ProtobufCMessageDescriptor *)field->descriptor)->name, "Entry");
}

static ac_status write_map(const ProtobufCFieldDescriptor *field, json_t *map, ac_buffer *wire,
                           ac_error *error) {
    if (!json_is_object(map))
        return ac_fail(error, AC_REJECT, "expected an object");
    const char *key;
    json_t *value;
    json_object_foreach (map, key, value) {
        json_t *entry = json_pack("{sssO}", "key", key, "value", value);
        ac_status status = write_value(field, entry, wire, error);
        json_decref(entry);
        AC_TRY(status);
    }
    return AC_OK;
}

static ac_status write_field(const ProtobufCFieldDescriptor *field, json_t *value, ac_buffer *wire,
                             ac_error *error) {
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return write_value(field, value, wire, error);
    if (is_map(field))
        return write_map(field, value, wire, error);
    if (!json_is_array(value))
        return ac_fail(error, AC_REJECT, "expected an array");
    for (size_t i = 0; i < json_array_size(value); i++)
        if (write_value(field, json_array_get(value, i), wire, error) != AC_OK)
            return ac_wrap(error, "element %zu", i);
    return AC_OK;
}

/* Takes expect_rows and expectRows alike. */
static const ProtobufCFieldDescriptor *find_field(const ProtobufCMessageDescriptor *type, const char *key) {
    ac_buffer name = {0};
    for (const unsigned char *letter = (const unsigned char *)key; *letter; letter++)
        ac_buffer_printf(&name, "%s%c", isupper(*letter) ? "_" : "", tolower(*letter));
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(type, *key ? name.data : "");
    ac_buffer_free(&name);
    return field;
}

/* The members of a oneof share the place of their case. */
static const ProtobufCFieldDescriptor *rival_of(const ProtobufCMessageDescriptor *type,
                                                const ProtobufCFieldDescriptor *field, uint64_t seen) {
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *other = &type->fields[i];
        bool share = other->flags & PROTOBUF_C_FIELD_FLAG_ONEOF &&
                     other->quantifier_offset == field->quantifier_offset;
        if (seen >> i & 1 && (other == field || share))
            return other;
    }
    return NULL;
}

static ac_status write_message(const ProtobufCMessageDescriptor *type, json_t *object, ac_buffer *wire,
                               ac_error *error) {
    if (!json_is_object(object))
        return ac_fail(error, AC_REJECT, "expected an object");
    uint64_t seen = 0;
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        const ProtobufCFieldDescriptor *field = find_field(type, key);
        if (!field)
            return ac_fail(error, AC_REJECT, "unknown field \"%.63s\"", key);
        if (json_is_null(value))
            continue;
        const ProtobufCFieldDescriptor *rival = rival_of(type, field, seen);
        if (rival)
            return ac_fail(error, AC_REJECT, "%s and %s cannot both be given", rival->name, key);
        seen |= UINT64_C(1) << (field - type->fields);
        if (write_field(field, value, wire, error) != AC_OK)
            return ac_wrap(error, "%s", field->name);
    }
    return AC_OK;
}

ac_status json_message_read(const ProtobufCMessageDescriptor *type, ac_bytes text, ProtobufCMessage **message,
                            ac_error *error) {
    json_error_t problem;
    json_t *object = json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &problem);
    if (!object)
        return ac_fail(error, AC_REJECT, "malformed JSON at line %d, column %d", problem.line,
                       problem.column);
    ac_buffer wire = {0};
    ac_status status = write_message(type, object, &wire, error);
    if (status == AC_OK)
        status = ac_message_unpack(type, (ac_bytes){wire.data ? wire.data : "", wire.size}, message, error);
    ac_buffer_free(&wire);
    json_decref(object);
    return status;
}
