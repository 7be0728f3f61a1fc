#include "cli/command.h"
#include "runtime/sidecar.h"

static int run(const invocation *call, ac_error *error) {
    return sidecar_run(call->settings, NULL, error) == AC_OK ? EXIT_OK : EXIT_FAILED;
}

const command run_command = {
    .name = "run",
    .summary = "Run the sidecar until SIGTERM.",
    .examples =
        "aftercommit run --source orders --database-url postgresql:///shop --kafka-brokers kafka:9092\n"
        "AFTERCOMMIT_CONFIG=aftercommit.yaml aftercommit run",
    .needs = "source database.url kafka.brokers",
    .run = run,
};
