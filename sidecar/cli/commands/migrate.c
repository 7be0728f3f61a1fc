#include <stdio.h>

#include "cli/command.h"
#include "config/load.h"
#include "outbox/schema.h"

typedef struct {
    bool print;
    const char *role;
} options;

static const setting flags[] = {
    {.key = "print",
     .kind = SETTING_BOOL,
     .offset = offsetof(options, print),
     .help = "Print the SQL instead of running it. It works on any earlier version, and can be run again."},
    {.key = "role",
     .kind = SETTING_TEXT,
     .offset = offsetof(options, role),
     .help = "With --print: add the grants that this role needs to run the sidecar."},
};

static int migrate(const invocation *call, ac_error *error) {
    const options *chosen = call->options;
    if (chosen->role && !chosen->print) {
        ac_fail(error, AC_FATAL, "--role goes with --print");
        return EXIT_USAGE;
    }
    if (schema_check_settings(call->settings, error) != AC_OK ||
        (!chosen->print && config_require(call->settings, "database.url", error) != AC_OK))
        return EXIT_USAGE;
    if (!chosen->print)
        return schema_install(call->settings, error) == AC_OK ? EXIT_OK : EXIT_FAILED;
    ac_buffer script = {0};
    schema_script(call->settings, chosen->role, &script);
    printf("%s", script.data);
    ac_buffer_free(&script);
    return EXIT_OK;
}

const command migrate_command = {
    .name = "migrate",
    .summary = "Install or upgrade the schema and, given the source, record the topics that it owns.",
    .examples =
        "aftercommit migrate\n"
        "aftercommit migrate --print --source orders --role orders_sidecar | psql -v ON_ERROR_STOP=1 shop",
    .options = {flags, AC_COUNT(flags), sizeof(options)},
    .run = migrate,
};
