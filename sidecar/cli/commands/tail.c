#include <stdio.h>

#include "cli/operator.h"
#include "cli/print.h"
#include "cli/print_event.h"
#include "operate/events.h"

enum { SHOWN_PAYLOAD_BYTES = 1000, TIMEOUT_MS = 30000 };

typedef struct {
    event_filter filter;
    int64_t count;
    bool payloads;
    bool json;
} options;

static const setting flags[] = {
    FLAGS_FILTER(filter),
    FLAG(INT, count, "count", "Exit after this many events. By default never."),
    FLAG(BOOL, payloads, "payloads", "Show payloads, unless this is --payloads=false.", .fallback = "true"),
    FLAG(BOOL, json, "json", "Print a line of JSON for each event, with its whole payload."),
};

static bool show(const json_t *event, void *context) {
    options *left = context;
    if (left->json)
        print_json(event, false);
    else
        print_event_line(event);
    return fflush(stdout) == 0 && --left->count != 0;
}

static int run(const invocation *call, ac_error *error) {
    options left = *(const options *)call->options;
    event_query query = {.filter = left.filter, .payload_bytes = PAYLOADS_NONE};
    if (left.payloads)
        query.payload_bytes = left.json ? PAYLOADS_WHOLE : SHOWN_PAYLOAD_BYTES;
    session self;
    operator_begin(&self, call, false);
    self.timeout_ms = TIMEOUT_MS;
    ac_status status = operate_tail(&self, &query, show, &left, error);
    session_close(&self);
    return status == AC_OK ? EXIT_OK : EXIT_FAILED;
}

const command tail_command = {
    .name = "tail",
    .summary = "Follow events as they are published.",
    .examples = "aftercommit tail\naftercommit tail --topic orders --since 5m\n"
                "aftercommit tail --key 42 --count 1 --json",
    .options = {flags, AC_COUNT(flags), sizeof(options)},
    .needs = "database.url",
    .run = run,
};
