/* How things stand, and the switches that an operator has. */
#pragma once

#include "operate/wait.h"

AC_MUST_USE ac_status operate_status(session *self, json_t **status, ac_error *error);
/* Stands in for the status when the database does not give it. */
json_t *status_unknown(const config *settings, const ac_error *why);
/* False if delivery is stalled or stopped, or nothing is known. */
bool status_is_delivering(const json_t *status);

/* With neither `topic` nor `subscription` it is about all publishing, and resuming also ends a stop. */
AC_MUST_USE ac_status operate_switch(session *self, bool pausing, const char *topic, const char *subscription,
                                     json_t **answer, ac_error *error);

/* Samples of the last `seconds`, up to an hour. */
AC_MUST_USE ac_status operate_history(session *self, int64_t seconds, json_t **samples, ac_error *error);

/* The newest rows of the audit. */
AC_MUST_USE ac_status operate_audit(session *self, int64_t limit, json_t **rows, ac_error *error);
