/* Reading protobuf's JSON form, as far as statements and events need it. No I/O. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/error.h"

/* The caller frees `*message` with ac_message_free(). Errors name the field, and quote no value. */
AC_MUST_USE ac_status json_message_read(const ProtobufCMessageDescriptor *type, ac_bytes text,
                                        ProtobufCMessage **message, ac_error *error);
