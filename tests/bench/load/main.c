#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "program.h"

static char **options;
static atomic_bool stopping;

const char *option_text(const char *name, const char *fallback) {
    size_t size = strlen(name);
    for (char **option = options; *option; option++)
        if (strncmp(*option, name, size) == 0 && (*option)[size] == '=')
            return *option + size + 1;
    if (!fallback)
        die("%s=VALUE is missing", name);
    return fallback;
}

int64_t option_int(const char *name, int64_t fallback) {
    const char *text = option_text(name, "");
    if (*text && !ac_parse_int(text, &fallback))
        die("%s: \"%s\" is no whole number", name, text);
    return fallback;
}

bool stop_requested(void) {
    return stopping;
}

static void on_sigterm(int) {
    stopping = true;
}

void die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(stderr, format, arguments);
    va_end(arguments);
    (void)fputc('\n', stderr);
    _Exit(1);
}

void must(ac_status status, const ac_error *error) {
    if (status != AC_OK)
        die("%s", error->message);
}

void timings_add(timings *self, int64_t us) {
    if (self->count == self->capacity) {
        self->capacity = AC_MAX(2 * self->capacity, 1024);
        self->us = ac_realloc(self->us, self->capacity, sizeof *self->us);
    }
    self->us[self->count++] = us;
}

static int compare(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

void timings_report(timings *self, const char *prefix) {
    if (self->count) {
        qsort(self->us, self->count, sizeof *self->us, compare);
        const char *names[] = {"p50", "p99", "max"};
        size_t places[] = {self->count / 2, self->count * 99 / 100, self->count - 1};
        for (size_t i = 0; i < AC_COUNT(names); i++)
            printf(", \"%s%s_ms\": %.3f", prefix, names[i], (double)self->us[places[i]] / 1000);
    }
    free(self->us);
}

int main(int count, char **words) {
    static const struct {
        const char *name;
        void (*run)(void);
    } commands[] = {{"write", write_command}, {"verify", verify_command}, {"receive", receive_command}};
    options = words + AC_MIN(count, 2);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_sigterm, .sa_flags = SA_RESTART}, NULL);
    for (size_t i = 0; count > 1 && i < AC_COUNT(commands); i++) {
        if (strcmp(words[1], commands[i].name) == 0) {
            commands[i].run();
            return 0;
        }
    }
    die("usage: bench-load COMMAND NAME=VALUE...; `./run bench` runs it");
}
