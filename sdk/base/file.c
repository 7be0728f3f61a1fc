#include "base/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

ac_status ac_file_drain(FILE *file, const char *path, size_t max_bytes, ac_buffer *content, ac_error *error) {
    if (!file)
        return ac_fail(error, AC_FATAL, "could not open \"%s\": %s", path, strerror(errno));
    char chunk[4096];
    size_t size;
    do {
        size = fread(chunk, 1, sizeof chunk, file);
        ac_buffer_add(content, chunk, size);
    } while (size == sizeof chunk && content->size <= max_bytes);
    ac_status status = AC_OK;
    if (ferror(file))
        status = ac_fail(error, AC_FATAL, "could not read \"%s\": %s", path, strerror(errno));
    else if (content->size > max_bytes)
        status = ac_fail(error, AC_FATAL, "could not read \"%s\": it is larger than %zu MiB", path,
                         max_bytes >> 20);
    (void)fclose(file);
    return status;
}

ac_status ac_file_read(const char *path, ac_buffer *content, ac_error *error) {
    return ac_file_drain(fopen(path, "rbe"), path, AC_FILE_MAX_BYTES, content, error);
}

bool ac_secret_is_set(ac_secret secret) {
    return secret.value || secret.file;
}

ac_status ac_secret_read(ac_secret secret, char **value, ac_error *error) {
    *value = NULL;
    if (!secret.file) {
        if (secret.value)
            *value = ac_trim(ac_strdup(secret.value));
        return AC_OK;
    }
    ac_buffer content = {0};
    ac_status status = ac_file_read(secret.file, &content, error);
    if (status == AC_OK && !ac_utf8_valid(content.data, content.size))
        status = ac_fail(error, AC_FATAL, "could not use \"%s\": it is not UTF-8 text", secret.file);
    if (status == AC_OK && !*ac_trim(content.data))
        status = ac_fail(error, AC_FATAL, "could not use \"%s\": it is empty", secret.file);
    if (status == AC_OK)
        *value = content.data;
    else
        ac_buffer_free(&content);
    return status;
}
