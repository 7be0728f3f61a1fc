/* Settings from YAML text. No I/O. */
#pragma once

#include "config/value.h"

/* Errors name their place as "<file_name>:<line>". */
AC_MUST_USE ac_status settings_from_yaml(setting_store *store, const setting_group *group, void *target,
                                         const char *file_name, ac_bytes text, ac_error *error);
