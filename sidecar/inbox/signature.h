/* Signing a request as Standard Webhooks specifies it, with symmetric keys. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends the value of the webhook-signature header. `secrets` holds one or more keys, each "whsec_" and
 * base64, separated by white space; each signs, so that a key can be replaced without a gap. */
AC_MUST_USE ac_status signature_write(const char *secrets, const char *id, int64_t timestamp_s, ac_bytes body,
                                      ac_buffer *header, ac_error *error);
