/* Allocation that cannot fail: it aborts instead. Release with free(). */
#pragma once

#include <stddef.h>

#define AC_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define AC_MIN(a, b) ((a) < (b) ? (a) : (b))
#define AC_MAX(a, b) ((a) > (b) ? (a) : (b))
#define AC_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define AC_NEVER_NULL __attribute__((returns_nonnull))

/* Zeroed. */
AC_NEVER_NULL void *ac_alloc(size_t count, size_t size);
AC_NEVER_NULL void *ac_realloc(void *memory, size_t count, size_t size);
/* A copy of the bytes with a NUL after them. */
AC_NEVER_NULL char *ac_copy(const void *data, size_t size);
/* NULL stays NULL. */
char *ac_strdup(const char *text);
AC_NEVER_NULL AC_PRINTF(1) char *ac_format(const char *format, ...);
