/* Protobuf messages. No I/O. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/error.h"

/* Limits on a message that a server takes: its size, and the elements of all its lists together. */
enum { AC_GRPC_MAX_BYTES = 16 << 20, AC_GRPC_MAX_ELEMENTS = 100000 };

/* A field as it is on the wire. */
typedef struct {
    uint64_t number;
    ac_bytes content; /* Null unless the field is length-delimited. */
} ac_wire_field;

/* Takes the next field off `rest`. False at the end, where `rest` is empty, and for a malformed field. */
bool ac_wire_next(ac_bytes *rest, ac_wire_field *field);

/* Unpacks a request. Refuses what protobuf-c would cut short, drop or spend too much memory on: a string that
 * is not UTF-8 or holds a NUL, an unknown field in one of this project's messages, and too many elements. */
AC_MUST_USE ac_status ac_message_unpack(const ProtobufCMessageDescriptor *type, ac_bytes packed,
                                        ProtobufCMessage **message, ac_error *error);
/* The caller frees `data`. */
ProtobufCBinaryData ac_message_pack(const ProtobufCMessage *message);
/* Frees an unpacked message, or one whose every part came from malloc(). Takes NULL. */
void ac_message_free(void *message);
/* An empty message, for ac_message_free(). */
AC_NEVER_NULL void *ac_message_new(const ProtobufCMessageDescriptor *type);

/* A bytes field's value, which is never null although protobuf-c unpacks an empty one so. */
ac_bytes ac_message_bytes(ProtobufCBinaryData field);
