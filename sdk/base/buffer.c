#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void ac_buffer_add(ac_buffer *buffer, const void *data, size_t size) {
    if (buffer->size + size >= buffer->capacity) {
        buffer->capacity = AC_MAX(buffer->capacity * 2, buffer->size + size + 64);
        buffer->data = ac_realloc(buffer->data, buffer->capacity, 1);
    }
    if (size)
        memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void ac_buffer_add_text(ac_buffer *buffer, const char *text) {
    ac_buffer_add(buffer, text, strlen(text));
}

void ac_buffer_printf(ac_buffer *buffer, const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0)
        abort();
    ac_buffer_add(buffer, text, size);
    free(text);
}

void ac_buffer_free(ac_buffer *buffer) {
    free(buffer->data);
    *buffer = (ac_buffer){0};
}
