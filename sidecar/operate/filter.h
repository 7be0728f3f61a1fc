/* Which events an operation is about, and how they are shown. No I/O. */
#pragma once

#include <jansson.h>

#include "config/setting.h"

/* What is unset matches anything. */
typedef struct {
    setting_list ids;
    const char *key;
    const char *key_hex;
    const char *subject;
    const char *type;
    const char *topic;
    const char *since; /* A time, or how long ago. */
    const char *until;
    /* For parked events. */
    const char *subscription;
    bool relay;
    const char *state;
    const char *error;
    const char *ref;
} event_filter;

bool filter_is_empty(const event_filter *filter);
/* As SQL's op_filter() takes it, for the caller to free. */
AC_MUST_USE ac_status filter_write(const event_filter *filter, char **text, ac_error *error);
/* Refuses all but an object of a filter's fields, `all` and `dry_run`: a mistyped one would widen an action.
 */
AC_MUST_USE ac_status filter_check_fields(json_t *fields, ac_error *error);
/* From such an object, with a string for each field, and one `id`. The filter borrows from it, and from
 * `*id`. */
event_filter filter_read(const json_t *fields, const char **id);

/* In each of an answer's `events`, turns `key_hex` and `payload_hex` into `key` and `payload` if they are
 * text. */
void present_events(json_t *answer);
