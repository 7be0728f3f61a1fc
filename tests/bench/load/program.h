/* bench-load COMMAND NAME=VALUE...: what its commands share. Each prints its figures as one JSON object. */
#pragma once

#include "base/error.h"

const char *option_text(const char *name, const char *fallback);
int64_t option_int(const char *name, int64_t fallback);
/* Whether SIGTERM has come. */
bool stop_requested(void);

[[noreturn]] AC_PRINTF(1) void die(const char *format, ...);
void must(ac_status status, const ac_error *error);

/* Durations. Start with {0}. */
typedef struct {
    int64_t *us;
    size_t count;
    size_t capacity;
} timings;

void timings_add(timings *self, int64_t us);
/* Prints the median, p99 and maximum as members of a JSON object, each after a comma, and frees the list. */
void timings_report(timings *self, const char *prefix);

void write_command(void);
void verify_command(void);
void receive_command(void);
