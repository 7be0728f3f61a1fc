#include "cli/switch.h"

static int run(const invocation *call, ac_error *error) {
    return switch_run(call, false, error);
}

const command resume_command = {
    .name = "resume",
    .summary = "End a pause, or a stop that waits for a person.",
    .examples = "aftercommit resume --dry-run\naftercommit resume --topic orders.created\n"
                "aftercommit resume --subscription billing",
    .options = {switch_flags, AC_COUNT(switch_flags), sizeof(switch_options)},
    .needs = "database.url",
    .run = run,
};
