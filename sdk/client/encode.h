/* Turning the SDK's structs into the API's messages, which borrow the caller's strings. */
#pragma once

#include "aftercommit/client.h"
#include "aftercommit/v1/outbox.pb-c.h"
#include "base/error.h"

/* Memory that is freed all at once. Start with NULL. */
typedef struct ac_scratch ac_scratch;

/* Zeroed. */
AC_NEVER_NULL void *ac_scratch_alloc(ac_scratch **scratch, size_t count, size_t size);
void ac_scratch_free(ac_scratch *scratch);

typedef Aftercommit__V1__TransactRequest__Execute ac_encoded_work;

/* The caller frees `*scratch` whatever the outcome. */
AC_MUST_USE ac_status ac_encode_work(const ac_work *work, ac_scratch **scratch, ac_encoded_work *encoded,
                                     ac_error *error);
/* A string field. NULL is empty. */
char *ac_encode_text(const char *text);
