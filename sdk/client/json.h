/* Checking a JSON payload without building it. No I/O. */
#pragma once

#include "base/error.h"

enum { AC_JSON_MAX_DEPTH = 1000 };

/* AC_REJECT, with the offset of the fault, unless `text` is one JSON value. It must be UTF-8 already. */
AC_MUST_USE ac_status ac_json_check(const char *text, ac_error *error);
