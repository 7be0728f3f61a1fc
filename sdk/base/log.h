/* Messages for whoever called ac_set_logger(). Never a secret or a payload. Thread-safe. */
#pragma once

#include "base/error.h"

AC_PRINTF(2) void ac_log(ac_log_level level, const char *format, ...);
void ac_log_error(ac_log_level level, const ac_error *error);
