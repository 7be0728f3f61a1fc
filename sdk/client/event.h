/* What ac_emit() and the sidecar agree on about an event. */
#pragma once

#include "aftercommit/client.h"
#include "base/error.h"

#define AC_CONTENT_JSON "application/json"
#define AC_CONTENT_TEXT "text/plain; charset=utf-8"

/* Refuses what the API's messages cannot express, such as two payloads. */
AC_MUST_USE ac_status ac_new_event_check(const ac_new_event *event, ac_error *error);
