/* Filling an ac_error. Lower layers fill it; the layer that decides logs it, once. */
#pragma once

#include "aftercommit/common.h"
#include "base/memory.h"

/* Returns from the calling function unless `call` gives AC_OK. Only for functions with nothing to release. */
#define AC_TRY(call)                                                                                         \
    do {                                                                                                     \
        ac_status ac_try_status = (call);                                                                    \
        if (ac_try_status != AC_OK)                                                                          \
            return ac_try_status;                                                                            \
    } while (0)

/* Each returns the error's status, so that it can end a function. */
AC_PRINTF(3) ac_status ac_fail(ac_error *error, ac_status status, const char *format, ...);
AC_PRINTF(2) ac_status ac_hint(ac_error *error, const char *format, ...);
/* Puts "<action>: " before the message. */
AC_PRINTF(2) ac_status ac_wrap(ac_error *error, const char *format, ...);
