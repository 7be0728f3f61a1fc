/* Writing to standard output. Users' text in it cannot start a line of its own or steer a terminal. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

/* Appends `text` with a space for each control character. */
void print_add_inert(ac_buffer *line, const char *text);
/* Appends a space, and `text` as one word of a shell command. */
void print_add_word(ac_buffer *line, const char *text);

AC_PRINTF(1) void print_line(const char *format, ...);
void print_json(const json_t *value, bool indented);

typedef struct {
    const char *heading;
    const char *path; /* See operate/json.h. */
    enum { COLUMN_PLAIN, COLUMN_TIME, COLUMN_SECONDS } form;
} print_column;

/* Prints an array of objects, without the columns that are empty in all of them. */
void print_table(const json_t *rows, const print_column *columns, size_t count);

typedef struct {
    char text[32];
} print_word;

/* "12 ms", "3.4 s", "5 min". */
print_word print_duration(double seconds);
/* A time from an answer, to the millisecond. */
print_word print_time(const char *time);
