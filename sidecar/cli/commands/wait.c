#include "operate/wait.h"
#include "cli/operator.h"
#include "cli/print.h"
#include "config/load.h"

typedef struct {
    wait_request request;
    bool json;
} options;

static const setting flags[] = {
    FLAG(DURATION, request.timeout_ms, "timeout", "When to give up, with exit code 3.", .fallback = "5m"),
    FLAG(BOOL, request.ignore_parked, "ignore-parked", "Do not wait for parked events."),
    FLAG(LIST, request.subscriptions, "subscription",
         "Also wait until these subscriptions have handled it all."),
    FLAG(BOOL, request.all_subscriptions, "all-subscriptions",
         "The same for every subscription on this database."),
    FLAG_JSON,
};

static void print_outcome(const json_t *outcome) {
    if (json_flag_at(outcome, "drained"))
        print_line("Drained.");
}

static int run(const invocation *call, ac_error *error) {
    const options *chosen = call->options;
    if ((chosen->request.subscriptions.count || chosen->request.all_subscriptions) &&
        config_require(call->settings, "kafka.brokers", error) != AC_OK)
        return EXIT_USAGE;
    session self;
    operator_begin(&self, call, false);
    json_t *mark = NULL;
    ac_status status = operate_wait(&self, &chosen->request, &mark, error);
    const char *waiting_for = json_text_at(mark, "waiting_for");
    json_t *outcome = json_pack("{sb ss?}", "drained", !waiting_for, "waiting_for", waiting_for);
    int code = operator_end(&self, status, outcome, chosen->json, print_outcome);
    if (code == EXIT_OK && waiting_for) {
        ac_fail(error, AC_RETRY, "timed out waiting for %s", waiting_for);
        ac_hint(error, "`aftercommit status` says what is stuck");
        code = EXIT_UNMET;
    }
    json_decref(mark);
    return code;
}

const command wait_command = {
    .name = "wait",
    .summary = "Wait until everything committed so far is published.",
    .examples = "./import-orders && aftercommit wait --timeout 10m\naftercommit wait --subscription billing",
    .options = {flags, AC_COUNT(flags), sizeof(options)},
    .needs = "database.url",
    .run = run,
};
