#include "cli/logging.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "cli/print.h"

static const char *const level_names[] = {"debug", "info", "warning", "error"};

static void write_text(ac_log_level level, const char *message, const char *hint, void *) {
    char time[AC_TIME_SIZE];
    ac_format_time(ac_wall_us(), time);
    ac_buffer line = {0};
    ac_buffer_printf(&line, "%s %-7s ", time, level_names[level]);
    print_add_inert(&line, message);
    ac_buffer_add_text(&line, *hint ? "; hint: " : "");
    print_add_inert(&line, hint);
    (void)fprintf(stderr, "%s\n", line.data);
    ac_buffer_free(&line);
}

static void write_json(ac_log_level level, const char *message, const char *hint, void *) {
    char time[AC_TIME_SIZE];
    ac_format_time(ac_wall_us(), time);
    json_t *entry = json_pack("{ss ss ss ss*}", "time", time, "level", level_names[level], "message", message,
                              "hint", *hint ? hint : NULL);
    char *line = json_dumps(entry, JSON_COMPACT);
    if (line)
        (void)fprintf(stderr, "%s\n", line);
    free(line);
    json_decref(entry);
}

void logging_start(const config *settings) {
    ac_logger *const formats[] = {write_text, write_json};
    ac_set_logger(formats[settings->log_format], settings->log_level, NULL);
}
