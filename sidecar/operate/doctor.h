/* Checking a set-up from end to end. */
#pragma once

#include "operate/session.h"

/* Gives `checks`, each with a name, a `result` (ok, warning or failed), a message and perhaps a `fix`, and
 * `ok` unless one failed. */
json_t *operate_doctor(session *self, bool with_canary);

/* The rights in Kafka that these settings need: each with a resource, a name, a pattern and operations. */
json_t *operate_acls(const config *settings);
