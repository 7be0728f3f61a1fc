/* What the operators' commands share. */
#pragma once

#include "cli/command.h"
#include "operate/json.h"
#include "operate/session.h"

/* A row of a command's flags, for a file whose struct of them is named `options`. */
#define FLAG(type, member, name, ...)                                                                        \
    { .key = (name), .kind = SETTING_##type, .offset = offsetof(options, member), .help = __VA_ARGS__ }
#define FLAG_JSON FLAG(BOOL, json, "json", "Print JSON.")
#define FLAG_DRY_RUN FLAG(BOOL, dry_run, "dry-run", "Say what would be done, and change nothing.")

/* A session that acts for whoever runs the program, and shows its progress on standard error. */
void operator_begin(session *self, const invocation *call, bool dry_run);

/* Closes the session and, if `status` is AC_OK, prints the answer: as JSON, or else through `print`. Releases
 * the answer. Returns EXIT_OK or EXIT_FAILED. */
int operator_end(session *self, ac_status status, json_t *answer, bool as_json,
                 void (*print)(const json_t *));

/* All of `pause` and `resume`. */
typedef struct {
    const char *topic;
    const char *subscription;
    bool dry_run;
    bool json;
} switch_options;

extern const setting switch_flags[4];
int operator_switch(const invocation *call, bool pausing, ac_error *error);
