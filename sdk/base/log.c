#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

static struct {
    ac_logger *logger;
    ac_log_level lowest;
    void *context;
} sink;

void ac_set_logger(ac_logger *logger, ac_log_level lowest, void *context) {
    sink.logger = logger;
    sink.lowest = lowest;
    sink.context = context;
}

static bool wanted(ac_log_level level) {
    return sink.logger && level >= sink.lowest;
}

void ac_log(ac_log_level level, const char *format, ...) {
    if (!wanted(level))
        return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    ac_scrub(message);
    sink.logger(level, message, "", sink.context);
}

void ac_log_error(ac_log_level level, const ac_error *error) {
    if (wanted(level))
        sink.logger(level, error->message, error->hint, sink.context);
}
