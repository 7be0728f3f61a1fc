#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

/* Errors travel in JSON, protobuf and SQL text, so a cut or foreign byte must not break their encoding. */
static void format_text(char *text, size_t size, const char *format, va_list arguments) {
    (void)vsnprintf(text, size, format, arguments);
    ac_utf8_mend(text, strlen(text));
}

ac_status ac_fail(ac_error *error, ac_status status, const char *format, ...) {
    ac_error fresh = {.status = status}; /* The arguments may point into *error. */
    va_list arguments;
    va_start(arguments, format);
    format_text(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    ac_scrub(fresh.message);
    *error = fresh;
    return status;
}

ac_status ac_hint(ac_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    format_text(error->hint, sizeof error->hint, format, arguments);
    va_end(arguments);
    return error->status;
}

ac_status ac_wrap(ac_error *error, const char *format, ...) {
    char action[sizeof error->message / 2];
    va_list arguments;
    va_start(arguments, format);
    format_text(action, sizeof action, format, arguments);
    va_end(arguments);
    ac_error wrapped;
    ac_fail(&wrapped, error->status, "%s: %s", action, error->message);
    memcpy(error->message, wrapped.message, sizeof error->message);
    return error->status;
}
