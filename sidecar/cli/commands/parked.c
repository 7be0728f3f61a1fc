#include "operate/parked.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "cli/operator.h"
#include "cli/print.h"
#include "cli/print_event.h"

typedef struct {
    mend_request request;
    int64_t limit;
    const char *payload_file;
    bool dry_run;
    bool json;
} options;

static const setting flags[] = {
    FLAGS_FILTER(request.filter),
    FLAG(TEXT, request.filter.subscription, "subscription", "Only what this subscription has parked."),
    FLAG(BOOL, request.filter.relay, "relay", "Only what the relay has parked."),
    FLAG(TEXT, request.filter.state, "state",
         "refused, dead, retrying, held or any. Without it or an id, skip takes only refused and dead "
         "events."),
    FLAG(TEXT, request.filter.error, "error", "Only events whose error contains this."),
    FLAG(TEXT, request.filter.ref, "ref", "One parked event, as `show` names it."),
    FLAG(BOOL, request.all, "all", "Retry or skip without a filter."),
    FLAG(INT, limit, "limit", "How many events to list or show.", .fallback = "50", .min = 1, .max = 10000),
    FLAG(TEXT, payload_file, "payload-file",
         "For replace: the new payload, byte for byte; - is standard input."),
    FLAG(TEXT, request.new_key, "new-key", "For replace: a key for a refused event that has none."),
    FLAG(LIST, request.drop_headers, "drop-headers", "For replace: headers to take off a refused event."),
    FLAG_DRY_RUN,
    FLAG_JSON,
};

static void print_rows(const json_t *answer) {
    static const print_column columns[] = {
        {"ID", "id", COLUMN_PLAIN},
        {"STATE", "state", COLUMN_PLAIN},
        {"SUBSCRIPTION", "subscription", COLUMN_PLAIN},
        {"TOPIC", "topic", COLUMN_PLAIN},
        {"KEY", "key", COLUMN_PLAIN},
        {"KEY IN HEX", "key_hex", COLUMN_PLAIN},
        {"TYPE", "type", COLUMN_PLAIN},
        {"PARKED", "parked_at", COLUMN_TIME},
        {"ATTEMPTS", "attempts", COLUMN_PLAIN},
        {"WHY", "error", COLUMN_PLAIN},
    };
    print_table(json_at(answer, "events"), columns, AC_COUNT(columns));
}

static void print_list(const json_t *answer) {
    print_rows(answer);
    if (!json_array_size(json_at(answer, "events")))
        print_line("No parked event matches.");
    if (json_flag_at(answer, "more"))
        print_line("There are more; raise --limit, or narrow the filter.");
}

static void print_mended(const json_t *answer) {
    const char *action = json_shown_at(answer, "action");
    bool dry_run = json_flag_at(answer, "dry_run");
    int64_t matched = json_int_at(answer, "matched");
    print_rows(answer);
    const json_t *topics = json_at(answer, "topics");
    for (size_t i = 0; i < json_array_size(topics); i++)
        print_line("%s: retry topic %s.", dry_run ? "Would" : "Done",
                   json_string_value(json_array_get(topics, i)));
    if (matched && dry_run)
        print_line("Would: %s %" PRId64 ".", action, matched);
    else if (matched)
        print_line("Done: %s %" PRId64 " of %" PRId64 ".", action, json_int_at(answer, "changed"), matched);
}

static int list(const invocation *call, const event_filter *filter, bool in_full, ac_error *error) {
    const options *chosen = call->options;
    event_query query = {*filter, chosen->limit, in_full ? PAYLOADS_WHOLE : PAYLOADS_NONE};
    session self;
    operator_begin(&self, call, false);
    json_t *answer = NULL;
    ac_status status = operate_parked(&self, &query, &answer, error);
    bool found = json_array_size(json_at(answer, "events"));
    int code = operator_end(&self, status, answer, chosen->json, in_full ? print_events : print_list);
    if (code != EXIT_OK || found || !in_full)
        return code;
    ac_fail(error, AC_REJECT, "no parked event matches");
    return EXIT_UNMET;
}

static int judge(const json_t *answer, ac_error *error) {
    bool topics = json_array_size(json_at(answer, "topics"));
    if (json_int_at(answer, "busy")) {
        ac_fail(error, AC_RETRY, "%" PRId64 " stayed in the middle of an attempt",
                json_int_at(answer, "busy"));
        ac_hint(error, "try again; for a subscription, `aftercommit pause --subscription NAME` first");
    } else if (!topics && !json_int_at(answer, "matched")) {
        ac_fail(error, AC_REJECT, "no parked event matches");
        ac_hint(error, "events that only wait behind others are taken by id, or with --state held");
    } else if (!topics && !json_flag_at(answer, "dry_run") && !json_int_at(answer, "changed")) {
        ac_fail(error, AC_REJECT,
                "nothing changed: the events have gone on, or wait behind another of their key");
    } else {
        return EXIT_OK;
    }
    return EXIT_UNMET;
}

static int mend(const invocation *call, mend_request *request, ac_error *error) {
    const options *chosen = call->options;
    bool edits = chosen->payload_file || request->new_key || request->drop_headers.count;
    if (edits != (strcmp(request->action, "replace") == 0)) {
        ac_fail(error, AC_FATAL,
                "replace, and only replace, takes --payload-file, --new-key or --drop-headers");
        return EXIT_USAGE;
    }
    ac_buffer payload = {0};
    ac_status status = chosen->payload_file ? operator_read(chosen->payload_file, &payload, error) : AC_OK;
    request->payload = (ac_bytes){payload.data, payload.size};
    session self;
    operator_begin(&self, call, chosen->dry_run);
    json_t *answer = NULL;
    if (status == AC_OK)
        status = operate_mend(&self, request, &answer, error);
    ac_buffer_free(&payload);
    int code = status == AC_OK ? judge(answer, error) : EXIT_FAILED;
    operator_end(&self, status, answer, chosen->json, print_mended);
    return code;
}

static int run(const invocation *call, ac_error *error) {
    mend_request request = ((const options *)call->options)->request;
    setting_list words = call->words;
    const char *action = request.action = words.count ? words.items[0] : "list";
    if (words.count &&
        operator_take_ids(&request.filter, (setting_list){words.items + 1, words.count - 1}, error) != AC_OK)
        return EXIT_USAGE;
    if (strcmp(action, "list") == 0 || strcmp(action, "show") == 0)
        return list(call, &request.filter, strcmp(action, "show") == 0, error);
    if (strcmp(action, "retry") == 0 || strcmp(action, "skip") == 0 || strcmp(action, "replace") == 0)
        return mend(call, &request, error);
    ac_fail(error, AC_FATAL, "`aftercommit parked` can list, show, retry, skip or replace, not \"%s\"",
            action);
    return EXIT_USAGE;
}

const command parked_command = {
    .name = "parked",
    .words = "list|show|retry|skip|replace [ID...]",
    .summary = "See and mend the events that the relay or a subscription has parked.",
    .examples = "aftercommit parked list\naftercommit parked show order-42-paid\n"
                "aftercommit parked retry --subscription billing --error 503\n"
                "aftercommit parked skip --topic orders --dry-run\n"
                "aftercommit parked replace order-42-paid --payload-file fixed.json",
    .options = {flags, AC_COUNT(flags), sizeof(options)},
    .needs = "database.url",
    .run = run,
};
