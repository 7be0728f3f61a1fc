#include "operate/status.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/operator.h"
#include "cli/print.h"

typedef struct {
    bool json;
} options;

static const setting flags[] = {FLAG_JSON};

static const print_column hold_columns[] = {
    {"HELD TOPIC", "topic", COLUMN_PLAIN}, {"SCOPE", "scope", COLUMN_PLAIN},
    {"KEYS", "keys", COLUMN_PLAIN},        {"PARKED", "events", COLUMN_PLAIN},
    {"FOR", "seconds", COLUMN_SECONDS},    {"ATTEMPTS", "attempts", COLUMN_PLAIN},
    {"PAUSED", "paused", COLUMN_PLAIN},    {"NEXT TRY", "retry_at", COLUMN_TIME},
};

static const print_column subscription_columns[] = {
    {"SUBSCRIPTION", "name", COLUMN_PLAIN}, {"CONSUMERS", "consumers", COLUMN_PLAIN},
    {"LAG", "lag", COLUMN_PLAIN},           {"BEHIND", "lag_seconds", COLUMN_SECONDS},
    {"PER S", "per_second", COLUMN_PLAIN},  {"HANDLED", "handled", COLUMN_PLAIN},
    {"RETRIES", "retries", COLUMN_PLAIN},   {"RETRYING", "waiting", COLUMN_PLAIN},
    {"HELD", "held", COLUMN_PLAIN},         {"DEAD", "dead", COLUMN_PLAIN},
    {"PAUSED", "paused", COLUMN_PLAIN},
};

static const print_column sidecar_columns[] = {
    {"SIDECAR", "id", COLUMN_PLAIN},      {"HOST", "host", COLUMN_PLAIN},
    {"VERSION", "version", COLUMN_PLAIN}, {"STARTED", "started_at", COLUMN_TIME},
    {"STATE", "state", COLUMN_PLAIN},     {"REASON", "reason", COLUMN_PLAIN},
};

static const print_column reconcile_columns[] = {
    {"RECONCILE", "name", COLUMN_PLAIN},  {"LAST RUN", "started_at", COLUMN_TIME},
    {"EMITTED", "emitted", COLUMN_PLAIN}, {"IN ALL", "total", COLUMN_PLAIN},
    {"FAILED", "failed", COLUMN_PLAIN},
};

static const print_column notice_columns[] = {{"NOTICED", "at", COLUMN_TIME},
                                              {"WHAT", "message", COLUMN_PLAIN}};

static void print_section(const json_t *rows, const print_column *columns, size_t count) {
    if (json_array_size(rows))
        printf("\n");
    print_table(rows, columns, count);
}

static void print_problems(const json_t *status) {
    const json_t *problems = json_at(status, "problems");
    const char *source = json_text_at(status, "source");
    print_line("%s: %s%s%s", source ? source : "This database", json_shown_at(status, "health"),
               json_array_size(problems) ? "" : ". ",
               json_array_size(problems) ? "" : json_shown_at(status, "summary"));
    for (size_t i = 0; i < json_array_size(problems); i++) {
        const json_t *problem = json_array_get(problems, i);
        print_line("  ! %s", json_shown_at(problem, "message"));
        if (json_at(problem, "fix"))
            print_line("    next: %s", json_shown_at(problem, "fix"));
    }
}

static void print_figures(const json_t *status) {
    if (json_at(status, "leader"))
        print_line("Leader     %s on %s, term %" PRId64, json_shown_at(status, "leader.id"),
                   json_shown_at(status, "leader.host"), json_int_at(status, "term"));
    else
        print_line("Leader     none");
    int64_t backlog = json_int_at(status, "backlog.events");
    if (backlog)
        print_line("Backlog    %s%" PRId64 ", the oldest for %s",
                   json_flag_at(status, "backlog.exact") ? "" : "about ", backlog,
                   print_duration(json_number_at(status, "backlog.oldest_seconds")).text);
    else
        print_line("Backlog    0");
    print_line("Published  %" PRId64 " in all; %.1f/s over 10 s, %.1f/s over 1 min",
               json_int_at(status, "published.total"), json_number_at(status, "published.per_second_10s"),
               json_number_at(status, "published.per_second_1m"));
    if (json_at(status, "published.latency.max_seconds"))
        print_line("Latency    median %s, worst %s",
                   print_duration(json_number_at(status, "published.latency.median_seconds")).text,
                   print_duration(json_number_at(status, "published.latency.max_seconds")).text);
    print_line("Parked     %" PRId64, json_int_at(status, "parked.events"));
    print_line("Delayed    %" PRId64 "%s%s", json_int_at(status, "delayed.events"),
               json_at(status, "delayed.next_at") ? ", the next due at " : "",
               print_time(json_text_at(status, "delayed.next_at")).text);
}

static void print_status(const json_t *status) {
    print_problems(status);
    printf("\n");
    print_figures(status);
    print_section(json_at(status, "holds"), hold_columns, AC_COUNT(hold_columns));
    print_section(json_at(status, "subscriptions"), subscription_columns, AC_COUNT(subscription_columns));
    print_section(json_at(status, "reconciles"), reconcile_columns, AC_COUNT(reconcile_columns));
    print_section(json_at(status, "sidecars"), sidecar_columns, AC_COUNT(sidecar_columns));
    print_section(json_at(status, "notices"), notice_columns, AC_COUNT(notice_columns));
}

static int run(const invocation *call, ac_error *error) {
    session self;
    operator_begin(&self, call, false);
    self.timeout_ms = call->settings->relay_timeout_ms;
    json_t *answer = NULL;
    ac_status status = operate_status(&self, &answer, error);
    bool delivering = status_is_delivering(answer);
    int code = operator_end(&self, status, answer, ((const options *)call->options)->json, print_status);
    return code == EXIT_OK && !delivering ? EXIT_UNMET : code;
}

const command status_command = {
    .name = "status",
    .summary =
        "Show what is flowing, what is stuck and why. Exits with 3 while delivery is stalled or stopped.",
    .examples = "aftercommit status\naftercommit status --json | jq .backlog",
    .options = {flags, AC_COUNT(flags), sizeof(options)},
    .needs = "database.url",
    .run = run,
};
