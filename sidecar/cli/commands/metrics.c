#include "admin/metrics.h"

#include <stdio.h>

#include "cli/command.h"

static int run(const invocation *, ac_error *) {
    ac_buffer page = {0};
    metrics_reference(&page);
    printf("%s", page.data);
    ac_buffer_free(&page);
    return EXIT_OK;
}

const command metrics_command = {
    .name = "metrics",
    .summary = "List the metrics that /metrics serves, as Markdown.",
    .examples = "aftercommit metrics | less",
    .run = run,
};
