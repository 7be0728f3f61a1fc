/* What the operators' commands share. */
#pragma once

#include "base/buffer.h"
#include "cli/command.h"
#include "operate/filter.h"
#include "operate/json.h"
#include "operate/session.h"

/* A row of a command's flags, for a file whose struct of them is named `options`. */
#define FLAG(type, member, name, ...)                                                                        \
    {.key = (name), .kind = SETTING_##type, .offset = offsetof(options, member), .help = __VA_ARGS__}
#define FLAG_JSON FLAG(BOOL, json, "json", "Print JSON.")
#define FLAG_DRY_RUN FLAG(BOOL, dry_run, "dry-run", "Say what would be done, and change nothing.")
/* The flags of the event_filter at `filter`. */
#define FLAGS_FILTER(filter)                                                                                 \
    FLAG(LIST, filter.ids, "id", "Only events with one of these ids."),                                      \
        FLAG(TEXT, filter.topic, "topic", "Only events of this topic."),                                     \
        FLAG(TEXT, filter.key, "key", "Only events with this key."),                                         \
        FLAG(TEXT, filter.key_hex, "key-hex", "The same for a binary key."),                                 \
        FLAG(TEXT, filter.subject, "subject", "Only events with this subject."),                             \
        FLAG(TEXT, filter.type, "type", "Only events of this type."),                                        \
        FLAG(TEXT, filter.since, "since",                                                                    \
             "Only events from this time on: 2030-01-31T08:00:00Z, or how long ago, as 15m."),               \
        FLAG(TEXT, filter.until, "until", "Only events from before this time.")

/* Takes `words` as the filter's ids, if there are any. */
AC_MUST_USE ac_status operator_take_ids(event_filter *filter, setting_list words, ac_error *error);
/* Appends a file, or standard input for "-". The caller frees `content` whatever the outcome. */
AC_MUST_USE ac_status operator_read(const char *path, ac_buffer *content, ac_error *error);

/* A session that acts for whoever runs the program, and shows its progress on standard error. */
void operator_begin(session *self, const invocation *call, bool dry_run);

/* Closes the session and, if `status` is AC_OK, prints the answer: as JSON, or else through `print`. Releases
 * the answer. Returns EXIT_OK or EXIT_FAILED. */
int operator_end(session *self, ac_status status, json_t *answer, bool as_json,
                 void (*print)(const json_t *));
