#include "grpc/message.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

static bool take_varint(ac_bytes *rest, uint64_t *number) {
    const uint8_t *bytes = rest->data;
    *number = 0;
    for (size_t i = 0; i < AC_MIN(rest->size, 10); i++) {
        *number |= (uint64_t)(bytes[i] & 0x7f) << (7 * i);
        if (bytes[i] < 0x80) {
            *rest = (ac_bytes){bytes + i + 1, rest->size - i - 1};
            return true;
        }
    }
    return false;
}

bool ac_wire_next(ac_bytes *rest, ac_wire_field *field) {
    ac_bytes after = *rest;
    uint64_t tag;
    uint64_t size = 0;
    uint64_t ignored;
    if (!take_varint(&after, &tag))
        return false;
    int type = tag & 7;
    if (type == WIRE_FIXED64 || type == WIRE_FIXED32)
        size = type == WIRE_FIXED64 ? 8 : 4;
    else if ((type != WIRE_VARINT && type != WIRE_BYTES) ||
             !take_varint(&after, type == WIRE_BYTES ? &size : &ignored))
        return false;
    if (size > after.size)
        return false;
    *field = (ac_wire_field){tag >> 3, type == WIRE_BYTES ? (ac_bytes){after.data, size} : (ac_bytes){0}};
    *rest = (ac_bytes){(const char *)after.data + size, after.size - size};
    return true;
}

/* Even a field that is not a list can be sent again and again, and each time costs memory. */
enum { MAX_FIELDS = 10 * AC_GRPC_MAX_ELEMENTS };

typedef struct {
    size_t elements;
    size_t fields;
} tally;

/* No message type contains itself, so the schema bounds the recursion. */
static ac_status check_wire(const ProtobufCMessageDescriptor *type, ac_bytes rest, tally *seen,
                            ac_error *error) {
    for (ac_wire_field field; ac_wire_next(&rest, &field);) {
        const ProtobufCFieldDescriptor *known =
            field.number > INT32_MAX ? NULL : protobuf_c_message_descriptor_get_field(type, field.number);
        if (!known && strstr(type->name, "aftercommit.") == type->name) {
            ac_fail(error, AC_REJECT, "%s has no field number %" PRIu64, type->name, field.number);
            return ac_hint(error, "the client may be newer than the sidecar");
        }
        seen->elements += !known || known->label == PROTOBUF_C_LABEL_REPEATED;
        if (seen->elements > AC_GRPC_MAX_ELEMENTS || ++seen->fields > MAX_FIELDS)
            return ac_fail(error, AC_REJECT, "the message has more than %d elements", AC_GRPC_MAX_ELEMENTS);
        if (known && known->type == PROTOBUF_C_TYPE_MESSAGE)
            AC_TRY(check_wire(known->descriptor, field.content, seen, error));
        if (known && known->type == PROTOBUF_C_TYPE_STRING &&
            !ac_utf8_valid(field.content.data, field.content.size))
            return ac_fail(error, AC_REJECT, "%s.%s is not UTF-8, or holds a NUL", type->name, known->name);
    }
    return rest.size ? ac_fail(error, AC_REJECT, "the message is not a valid %s", type->name) : AC_OK;
}

ac_status ac_message_unpack(const ProtobufCMessageDescriptor *type, ac_bytes packed,
                            ProtobufCMessage **message, ac_error *error) {
    *message = NULL;
    AC_TRY(check_wire(type, packed, &(tally){0}, error));
    *message = protobuf_c_message_unpack(type, NULL, packed.size, packed.data);
    return *message ? AC_OK : ac_fail(error, AC_REJECT, "the message is not a valid %s", type->name);
}

ProtobufCBinaryData ac_message_pack(const ProtobufCMessage *message) {
    uint8_t *data = ac_realloc(NULL, protobuf_c_message_get_packed_size(message), 1);
    return (ProtobufCBinaryData){protobuf_c_message_pack(message, data), data};
}

void ac_message_free(void *message) {
    protobuf_c_message_free_unpacked(message, NULL);
}

void *ac_message_new(const ProtobufCMessageDescriptor *type) {
    void *message = ac_alloc(1, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

ac_bytes ac_message_bytes(ProtobufCBinaryData field) {
    return (ac_bytes){field.data ? (const void *)field.data : "", field.len};
}
