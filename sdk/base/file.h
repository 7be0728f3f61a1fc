/* Small files: configuration, certificates and secrets. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"

#define AC_FILE_MAX_BYTES (1 << 20)

/* Appends the whole file to `content`, which the caller frees whatever the outcome. */
AC_MUST_USE ac_status ac_file_read(const char *path, ac_buffer *content, ac_error *error);
/* The same for what fopen() has just returned, which it closes. `max_bytes` is whole MiB. */
AC_MUST_USE ac_status ac_file_drain(FILE *file, const char *path, size_t max_bytes, ac_buffer *content,
                                    ac_error *error);

bool ac_secret_is_set(ac_secret secret);
/* Gives the secret's current value without surrounding white space, for the caller to free; NULL if unset. */
AC_MUST_USE ac_status ac_secret_read(ac_secret secret, char **value, ac_error *error);
