/* Putting a question to any source: its limits, asking again, and waiting. */
#pragma once

#include "check/source.h"

enum { AC_CHECK_MAX_WHEN = 256 };

/* Checks the limits, asks, and keeps asking for as long as `wait` says. `wait` may be NULL. */
AC_MUST_USE ac_status ac_check_ask(ac_check_source *ask, void *source, const ac_question *question,
                                   const ac_check_wait *wait, ac_answer *answers, ac_error *error);

/* Replaces the answers that `is_open` picks with those of `source`. A failure clears all of them. */
AC_MUST_USE ac_status ac_check_ask_again(ac_check_source *ask, void *source, const ac_question *question,
                                         bool (*is_open)(const ac_answer *), ac_answer *answers,
                                         ac_error *error);
