/* The headers of an event's HTTP request: a CloudEvent in binary mode. No I/O. */
#pragma once

#include <jansson.h>

#include "inbox/settings.h"

/* Refuses configured header names that are malformed or that the sidecar sets itself, and malformed values.
 */
AC_MUST_USE ac_status headers_check_settings(const webhook_settings *settings, ac_error *error);

/* An object from lower-case names to values, without the credential and the signature. Whatever the event
 * holds, every name and value is valid in HTTP. The caller releases it with json_decref(). */
json_t *headers_of(const subscription_settings *settings, const ac_event *event);

/* Adds or replaces a header whose value is valid as it is. */
void headers_set(json_t *headers, const char *name, const char *value);
