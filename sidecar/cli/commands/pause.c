#include "cli/switch.h"

static int run(const invocation *call, ac_error *error) {
    return switch_run(call, true, error);
}

const command pause_command = {
    .name = "pause",
    .summary = "Pause all publishing, a topic or a subscription. Writes go on.",
    .examples = "aftercommit pause\naftercommit pause --topic orders.created\n"
                "aftercommit pause --subscription billing",
    .options = {switch_flags, AC_COUNT(switch_flags), sizeof(switch_options)},
    .needs = "database.url",
    .run = run,
};
