/* All of `pause` and `resume`. */
#pragma once

#include "cli/command.h"

typedef struct {
    const char *topic;
    const char *subscription;
    bool dry_run;
    bool json;
} switch_options;

extern const setting switch_flags[4];
int switch_run(const invocation *call, bool pausing, ac_error *error);
