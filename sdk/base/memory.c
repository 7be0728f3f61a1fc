#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *or_abort(void *memory) {
    if (!memory)
        abort();
    return memory;
}

void *ac_alloc(size_t count, size_t size) {
    return or_abort(calloc(AC_MAX(count, 1), size));
}

void *ac_realloc(void *memory, size_t count, size_t size) {
    return or_abort(reallocarray(memory, AC_MAX(count, 1), size));
}

char *ac_copy(const void *data, size_t size) {
    char *copy = or_abort(malloc(size + 1));
    if (size)
        memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

char *ac_strdup(const char *text) {
    return text ? ac_copy(text, strlen(text)) : NULL;
}

char *ac_format(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return or_abort(size < 0 ? NULL : text);
}
