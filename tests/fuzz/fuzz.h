/* What every harness includes. Beyond the sanitizers' checks, each states what must hold for any input. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define MUST(condition)                                                                                      \
    do {                                                                                                     \
        if (!(condition)) {                                                                                  \
            (void)fprintf(stderr, "%s:%d: it must hold that %s\n", __FILE__, __LINE__, #condition);          \
            abort();                                                                                         \
        }                                                                                                    \
    } while (0)

static inline bool is_text(const char *text) {
    return ac_utf8_valid(text, strlen(text));
}

/* Whether the call succeeded. A failure must come with a message that can be shown. */
static inline bool accepted(ac_status status, const ac_error *error) {
    MUST(status == AC_OK || (*error->message && is_text(error->message) && is_text(error->hint)));
    return status == AC_OK;
}

/* Takes the next line off `rest`, for the caller to free. */
static inline char *next_line(ac_bytes *rest) {
    const char *end = memchr(rest->data, '\n', rest->size);
    size_t size = end ? (size_t)(end - (const char *)rest->data) : rest->size;
    char *line = ac_copy(rest->data, size);
    size += end != NULL;
    *rest = (ac_bytes){(const char *)rest->data + size, rest->size - size};
    return line;
}
