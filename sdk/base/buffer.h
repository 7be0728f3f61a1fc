/* A growing run of bytes. Start with {0}. Once appended to, `data` is followed by a NUL. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

typedef struct {
    char *data;
    size_t size;
    size_t capacity;
} ac_buffer;

void ac_buffer_add(ac_buffer *buffer, const void *data, size_t size);
void ac_buffer_add_text(ac_buffer *buffer, const char *text);
AC_PRINTF(2) void ac_buffer_printf(ac_buffer *buffer, const char *format, ...);
/* Leaves the buffer empty and usable. */
void ac_buffer_free(ac_buffer *buffer);
