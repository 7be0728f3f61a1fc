#include "operate/events.h"

#include <stdio.h>

#include "cli/operator.h"
#include "cli/print.h"
#include "cli/print_event.h"

typedef struct {
    event_query query;
    int64_t timeout_ms;
    bool payloads;
    bool json;
} options;

static const setting flags[] = {
    FLAGS_FILTER(query.filter),
    FLAG(INT, query.limit, "limit", "How many events to show.", .fallback = "20", .min = 1, .max = 10000),
    FLAG(BOOL, payloads, "payloads", "Show headers and payloads too."),
    FLAG(DURATION, timeout_ms, "timeout", "How long to search what has no digest yet.", .fallback = "1m",
         .max = 300000),
    FLAG_JSON,
};

static void print_found(const json_t *answer) {
    print_events(answer);
    if (json_flag_at(answer, "more"))
        printf("\nThere are more; raise --limit, or go back with --until.\n");
}

static int run(const invocation *call, ac_error *error) {
    const options *chosen = call->options;
    event_query query = chosen->query;
    query.payload_bytes = chosen->payloads ? PAYLOADS_WHOLE : PAYLOADS_NONE;
    if (operator_take_ids(&query.filter, call->words, error) != AC_OK)
        return EXIT_USAGE;
    session self;
    operator_begin(&self, call, false);
    json_t *answer = NULL;
    ac_status status = operate_events(&self, &query, chosen->timeout_ms, &answer, error);
    bool found = json_array_size(json_at(answer, "events"));
    bool complete = json_flag_at(answer, "complete");
    if (operator_end(&self, status, answer, chosen->json, print_found) != EXIT_OK)
        return EXIT_FAILED;
    if (!complete) {
        ac_fail(error, AC_RETRY, "time ran out before everything was searched");
        ac_hint(error, "raise --timeout");
    } else if (!found) {
        ac_fail(error, AC_REJECT, "no event matches");
        ac_hint(error, "published events stay for the period that `retention` sets, by default a day");
    }
    return found && complete ? EXIT_OK : EXIT_UNMET;
}

const command events_command = {
    .name = "events",
    .words = "[ID...]",
    .summary = "Find events, newest first, and tell what became of each. Exits with 3 if there is none.",
    .examples = "aftercommit events 0b9c7f6e-5d1c-4f7a-9a55-3c1f2b8d7e10 --payloads\n"
                "aftercommit events --key 42 --since 2h\naftercommit events --type order.cancelled --json",
    .options = {flags, AC_COUNT(flags), sizeof(options)},
    .needs = "database.url",
    .run = run,
};
