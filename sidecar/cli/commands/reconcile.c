#include "operate/reconcile.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/operator.h"
#include "cli/print.h"
#include "config/value.h"

typedef struct {
    reconcile_settings given;
    const char *query_file;
    bool dry_run;
    bool json;
} options;

static const setting flags[] = {
    FLAG(TEXT, given.query, "query",
         "A SELECT for the rows that need an event. It has a column `key`, and may have row_id, payload, "
         "subject, headers, content_type, topic and type."),
    FLAG(TEXT, query_file, "query-file", "The same from a file; - is standard input."),
    FLAG(TEXT, given.topic, "topic", "The events' topic."),
    FLAG(TEXT, given.type, "type", "The events' type."),
    FLAG(INT, given.per_second, "rate", "The most events per second; by default 500.", .min = 1,
         .max = 10000000),
    FLAG(BOOL, given.again, "again", "Also emit for rows that have had an event under this name."),
    FLAG(DURATION, given.again_after_ms, "again-after", "The same, if that event is at least this old.",
         .min = 1),
    FLAG(DURATION, given.timeout_ms, "timeout", "How long the query may run; by default 5m.", .min = 100),
    FLAG_DRY_RUN,
    FLAG_JSON,
};

static void print_outcome(const json_t *answer) {
    print_line("The query found %" PRId64 " rows, of which %" PRId64 " are due for an event of \"%s\".",
               json_int_at(answer, "found"), json_int_at(answer, "due"), json_shown_at(answer, "name"));
    const json_t *first = json_at(answer, "first");
    if (json_flag_at(answer, "dry_run")) {
        for (size_t i = 0; i < json_array_size(first); i++)
            print_line("  %s", json_string_value(json_array_get(first, i)));
        print_line("Would: emit %" PRId64 ".", json_int_at(answer, "due"));
        return;
    }
    print_line("Done: emit %" PRId64 ".", json_int_at(answer, "emitted"));
    if (json_int_at(answer, "settled"))
        print_line("%" PRId64 " no longer needed one when their turn came.", json_int_at(answer, "settled"));
}

/* The file's entry of that name, or else the defaults, with the flags laid over it. */
static reconcile_settings combine(const invocation *call, const char *name) {
    const reconcile_settings *given = &((const options *)call->options)->given;
    const reconcile_settings *entries = call->settings->reconciles.items;
    reconcile_settings job = {.name = name};
    setting_store store = {0};
    setting_apply_defaults(&store, &reconciles_group, &job);
    setting_store_free(&store);
    for (size_t i = 0; i < call->settings->reconciles.count; i++)
        if (strcmp(entries[i].name, name) == 0)
            job = entries[i];
    job.query = given->query ? given->query : job.query;
    job.topic = given->topic ? given->topic : job.topic;
    job.type = given->type ? given->type : job.type;
    job.per_second = given->per_second ? given->per_second : job.per_second;
    job.again_after_ms = given->again_after_ms ? given->again_after_ms : job.again_after_ms;
    job.timeout_ms = given->timeout_ms ? given->timeout_ms : job.timeout_ms;
    job.again = given->again;
    return job;
}

static int carry_out(const invocation *call, const reconcile_settings *job, ac_error *error) {
    const options *chosen = call->options;
    if (!job->query) {
        ac_fail(error, AC_FATAL, "there is no query for \"%s\"", job->name);
        ac_hint(error, "pass --query or --query-file, or put it under `reconciles` in the config file");
        return EXIT_USAGE;
    }
    session self;
    operator_begin(&self, call, chosen->dry_run);
    json_t *answer = NULL;
    ac_status status = operate_reconcile(&self, job, &answer, error);
    int64_t refused = status == AC_OK ? json_int_at(answer, "refused") : 0;
    if (refused)
        ac_fail(error, AC_REJECT, "%" PRId64 " rows get no event; the first: %s", refused,
                json_shown_at(answer, "cause"));
    int code = operator_end(&self, status, answer, chosen->json, print_outcome);
    return refused ? EXIT_UNMET : code;
}

static int run(const invocation *call, ac_error *error) {
    const options *chosen = call->options;
    if (call->words.count != 1) {
        ac_fail(error, AC_FATAL, "give the reconcile one name");
        ac_hint(error, "rows that have had their event are remembered under it");
        return EXIT_USAGE;
    }
    if (chosen->query_file && chosen->given.query) {
        ac_fail(error, AC_FATAL, "give --query or --query-file, not both");
        return EXIT_USAGE;
    }
    reconcile_settings job = combine(call, call->words.items[0]);
    ac_buffer query = {0};
    ac_status status = chosen->query_file ? operator_read(chosen->query_file, &query, error) : AC_OK;
    if (status == AC_OK && query.data && strlen(query.data) != query.size)
        status = ac_fail(error, AC_FATAL, "%s is not UTF-8 text; it may be UTF-16", chosen->query_file);
    job.query = query.data ? query.data : job.query;
    int code = status == AC_OK ? carry_out(call, &job, error) : EXIT_USAGE;
    ac_buffer_free(&query);
    return code;
}

const command reconcile_command = {
    .name = "reconcile",
    .words = "NAME",
    .summary = "Emit an event for each row that a query finds, once per row. Also backfills a new topic.",
    .examples =
        "aftercommit reconcile unshipped --topic orders --type order.unshipped --dry-run \\\n"
        "  --query 'select id as key from orders o where not exists (select from shipments where order_id = "
        "o.id)'\n"
        "aftercommit reconcile backfill --topic orders.v2 --type order --query-file all.sql --rate 5000",
    .options = {flags, AC_COUNT(flags), sizeof(options)},
    .needs = "database.url",
    .run = run,
};
