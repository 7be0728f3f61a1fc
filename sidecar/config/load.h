/* Gathering settings: flags win over variables, variables over the file, and the file over defaults. */
#pragma once

#include "config/config.h"
#include "config/value.h"

/* A command's own flags, and the words that are no flags. */
typedef struct {
    const setting_group *group;
    void *options;
    setting_list words;
} command_line;

/* `arguments` ends with NULL; secrets in it are overwritten, so that `ps` does not show them. */
AC_MUST_USE ac_status config_load(setting_store *store, char **arguments, char **environment,
                                  config *settings, command_line *line, ac_error *error);

/* Fails if one of the required settings that `keys` names is not set. */
AC_MUST_USE ac_status config_require(const config *settings, const char *keys, ac_error *error);
