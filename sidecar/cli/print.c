#include "cli/print.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "operate/json.h"

enum { MAX_PADDED_WIDTH = 48 };

/* The size of the control character at `text`, of C0 or C1; 0 if there is none. */
static size_t control_size(const char *text) {
    const unsigned char *at = (const unsigned char *)text;
    if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
        return 2;
    return at[0] < ' ' || at[0] == 0x7f;
}

void print_add_inert(ac_buffer *line, const char *text) {
    ac_buffer_add_text(line, "");
    while (*text) {
        size_t control = control_size(text);
        ac_buffer_add(line, control ? " " : text, 1);
        text += AC_MAX(control, 1);
    }
}

void print_add_word(ac_buffer *line, const char *text) {
    const char *plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-:,/=";
    const char *quote = *text && !text[strspn(text, plain)] ? "" : "'";
    ac_buffer_printf(line, " %s", quote);
    for (; *text; text++)
        ac_buffer_printf(line, *text == '\'' ? "%c\\''" : "%c", *text);
    ac_buffer_add_text(line, quote);
}

void print_line(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    va_end(arguments);
    ac_buffer line = {0};
    print_add_inert(&line, text);
    puts(line.data);
    ac_buffer_free(&line);
    free(text);
}

void print_json(const json_t *value, bool indented) {
    char *text = json_write(value, indented);
    puts(text);
    free(text);
}

print_word print_duration(double seconds) {
    static const struct {
        double below;
        double unit;
        int decimals;
        const char *name;
    } scales[] = {{0.01, 0.001, 1, "ms"}, {1, 0.001, 0, "ms"},    {120, 1, 1, "s"},
                  {7200, 60, 0, "min"},   {172800, 3600, 0, "h"}, {0, 86400, 0, "d"}};
    size_t i = 0;
    while (i + 1 < AC_COUNT(scales) && seconds >= scales[i].below)
        i++;
    print_word word = {"0"};
    if (seconds > 0)
        (void)snprintf(word.text, sizeof word.text, "%.*f %s", scales[i].decimals, seconds / scales[i].unit,
                       scales[i].name);
    return word;
}

print_word print_time(const char *time) {
    print_word word = {""};
    if (!time || strlen(time) < sizeof "2000-01-01T00:00:00")
        return word;
    char fraction[] = "000";
    if (time[19] == '.')
        memcpy(fraction, time + 20, AC_MIN(strspn(time + 20, "0123456789"), 3));
    (void)snprintf(word.text, sizeof word.text, "%.19s.%sZ", time, fraction);
    return word;
}

static void write_cell(ac_buffer *cell, const json_t *row, const print_column *column) {
    const json_t *value = json_at(row, column->path);
    cell->size = 0;
    if (!value || json_is_boolean(value)) {
        ac_buffer_add_text(cell, json_is_true(value) ? "yes" : "");
    } else if (column->form == COLUMN_TIME) {
        ac_buffer_printf(cell, "%s", print_time(json_string_value(value)).text);
    } else if (column->form == COLUMN_SECONDS) {
        ac_buffer_printf(cell, "%s", print_duration(json_number_value(value)).text);
    } else if (json_is_string(value)) {
        print_add_inert(cell, json_string_value(value));
    } else {
        char *text = json_write(value, false);
        print_add_inert(cell, text);
        free(text);
    }
}

static size_t width_of(const char *text) {
    size_t width = 0;
    for (; *text; text++)
        width += ((unsigned char)*text & 0xc0) != 0x80;
    return width;
}

/* A NULL row gives the headings. */
static void print_row(const json_t *row, const print_column *columns, const size_t *widths, size_t count) {
    ac_buffer cell = {0};
    size_t padding = 0;
    for (size_t i = 0; i < count; i++) {
        if (!widths[i])
            continue;
        write_cell(&cell, row, &columns[i]);
        const char *text = !row ? columns[i].heading : cell.size ? cell.data : "-";
        printf("%*s%s", (int)padding, "", text);
        padding = 2 + widths[i] - AC_MIN(width_of(text), widths[i]);
    }
    printf("\n");
    ac_buffer_free(&cell);
}

void print_table(const json_t *rows, const print_column *columns, size_t count) {
    size_t *widths = ac_alloc(count, sizeof *widths);
    ac_buffer cell = {0};
    for (size_t row = 0; row < json_array_size(rows); row++) {
        for (size_t i = 0; i < count; i++) {
            write_cell(&cell, json_array_get(rows, row), &columns[i]);
            size_t width = cell.size ? AC_MAX(width_of(cell.data), strlen(columns[i].heading)) : 0;
            widths[i] = AC_MAX(widths[i], AC_MIN(width, MAX_PADDED_WIDTH));
        }
    }
    ac_buffer_free(&cell);
    if (json_array_size(rows))
        print_row(NULL, columns, widths, count);
    for (size_t row = 0; row < json_array_size(rows); row++)
        print_row(json_array_get(rows, row), columns, widths, count);
    free(widths);
}
