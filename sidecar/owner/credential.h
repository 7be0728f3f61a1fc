/* Keeping the credential of Owner.Check apart from the one that writes. */
#pragma once

#include "config/config.h"

/* Refuses settings under which a caller of owner.listen could also call `listen`. */
AC_MUST_USE ac_status credential_check_apart(const config *settings, ac_error *error);
