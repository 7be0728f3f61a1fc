#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "cli/operator.h"
#include "cli/print.h"
#include "operate/status.h"

enum { HANDOVER_POLL_MS = 250 };

typedef struct {
    const char *id_column;
    const char *key_column;
    const char *type_column;
    const char *payload_column;
    const char *route_column;
    const char *route_regex;
    const char *topic;
    setting_list headers;
    int key_format;
    int value_format;
    bool tombstone_on_empty;
    const char *slot;
    const char *publication;
    bool keep_publications;
    int64_t timeout_ms;
    bool undo;
    bool dry_run;
    bool json;
} options;

#define FORMATS "string|json|json-schema"
static const char *const formats[] = {"string", "json", "json-schema"};

static const setting flags[] = {
    FLAG(TEXT, id_column, "id-column", "The column for the `id` header.", .fallback = "id"),
    FLAG(TEXT, key_column, "key-column", "The column for the key.", .fallback = "aggregateid"),
    FLAG(TEXT, type_column, "type-column",
         "The column for the type. By default `type`, or else the topic is the type."),
    FLAG(TEXT, payload_column, "payload-column", "The column for the value.", .fallback = "payload"),
    FLAG(TEXT, route_column, "route-column", "The column that chooses the topic.",
         .fallback = "aggregatetype"),
    FLAG(TEXT, topic, "topic", "The topic, in which ${routedByValue} stands for that column.",
         .fallback = "outbox.event.${routedByValue}"),
    FLAG(TEXT, route_regex, "route-regex",
         "Matched against that column, for $1 to $9 in the topic. A value that does not match is the topic."),
    FLAG(LIST, headers, "headers", "More headers, each as COLUMN or COLUMN:header:NAME."),
    FLAG(CHOICE, key_format, "key-format", "Which converter's bytes the key has.", .fallback = "string",
         .choices = FORMATS),
    FLAG(CHOICE, value_format, "value-format", "Which converter's bytes the value has.", .fallback = "string",
         .choices = FORMATS),
    FLAG(BOOL, tombstone_on_empty, "tombstone-on-empty", "Publish a null or blank payload as a tombstone."),
    FLAG(TEXT, slot, "slot",
         "Take over from the connector that reads this slot or, with --undo, hand back to it."),
    FLAG(TEXT, publication, "publication", "That connector's publication, if several fit."),
    FLAG(BOOL, keep_publications, "keep-publications", "Adopt a table that a slot's reader is also sent."),
    FLAG(DURATION, timeout_ms, "timeout", "With --slot: when to stop waiting, with exit code 3.",
         .fallback = "5m"),
    FLAG(BOOL, undo, "undo", "Remove the trigger."),
    FLAG_DRY_RUN,
    FLAG_JSON,
};

/* As the SQL functions take them. NULL if any text is not UTF-8. */
static json_t *pack_options(const options *chosen) {
    json_t *packed = json_pack("{ss? ss? sb}", "slot", chosen->slot, "publication", chosen->publication,
                               "dry_run", chosen->dry_run);
    if (chosen->undo)
        return packed;
    json_t *headers = json_array();
    int failures = 0;
    for (size_t i = 0; i < chosen->headers.count; i++)
        failures += json_array_append_new(headers, json_string(chosen->headers.items[i]));
    failures += json_object_update_new(
        packed, json_pack("{ss ss ss? ss ss ss? ss so ss ss sb sb}", "id_column", chosen->id_column,
                          "key_column", chosen->key_column, "type_column", chosen->type_column,
                          "payload_column", chosen->payload_column, "route_column", chosen->route_column,
                          "route_regex", chosen->route_regex, "topic", chosen->topic, "headers", headers,
                          "key_format", formats[chosen->key_format], "value_format",
                          formats[chosen->value_format], "tombstone_on_empty", chosen->tombstone_on_empty,
                          "keep_publications", chosen->keep_publications));
    if (failures)
        json_decref(packed);
    return failures ? NULL : packed;
}

static ac_status change_table(session *self, const char *table, const options *chosen, json_t **answer,
                              ac_error *error) {
    json_t *packed = pack_options(chosen);
    if (!packed)
        return ac_fail(error, AC_REJECT, "a flag's value is empty or not UTF-8");
    char *text = json_write(packed, false);
    const char *sql = chosen->undo ? "select aftercommit.op_unadopt($1, $2, $3)"
                                   : "select aftercommit.op_adopt($1, $2, $3)";
    ac_status status = session_ask(
        self, AC_PG_SQL(sql, AC_PG_TEXT(self->actor), AC_PG_TEXT(table), AC_PG_TEXT(text)), answer, error);
    free(text);
    json_decref(packed);
    return status;
}

/* Both leave in `*obstacle` what they still waited for at the timeout, or else JSON's null. */
static ac_status await_connector(session *self, int64_t timeout_ms, json_t **obstacle, ac_error *error) {
    for (int64_t deadline_ms = ac_now_ms() + timeout_ms;;) {
        AC_TRY(session_ask(self,
                           AC_PG_SQL("select aftercommit.op_finish_handover($1)", AC_PG_TEXT(self->actor)),
                           obstacle, error));
        if (json_is_null(*obstacle) || ac_now_ms() >= deadline_ms)
            return AC_OK;
        session_report(self, -1, -1, json_string_value(*obstacle));
        AC_TRY(session_sleep(self, HANDOVER_POLL_MS, error));
    }
}

static ac_status await_relay(session *self, int64_t timeout_ms, json_t **obstacle, ac_error *error) {
    json_t *mark = NULL;
    ac_status status = operate_wait(self, &(wait_request){.timeout_ms = timeout_ms}, &mark, error);
    *obstacle = json_pack("s?", json_text_at(mark, "waiting_for"));
    json_decref(mark);
    return status;
}

static void print_statements(const json_t *answer) {
    size_t i;
    json_t *statement;
    json_array_foreach (json_at(answer, "sql"), i, statement) {
        char *lines = ac_format("%s;", json_string_value(statement));
        for (char *rest = lines; rest;)
            print_line("  %s", strsep(&rest, "\n"));
        free(lines);
    }
}

static void print_answer(const json_t *answer) {
    const char *table = json_shown_at(answer, "table");
    const char *topic = json_text_at(answer, "topic");
    const char *slot = json_text_at(answer, "slot");
    if (!json_flag_at(answer, "changed")) {
        print_line("Table %s is not adopted.", table);
    } else if (json_flag_at(answer, "dry_run")) {
        print_line("Would run, in one transaction:");
        print_statements(answer);
    } else if (topic) {
        print_line("Rows inserted into %s now go to %s.", table, topic);
    } else {
        print_line("Rows inserted into %s are no longer published by Aftercommit.", table);
    }
    if (json_text_at(answer, "only_topics"))
        print_line("An insert fails unless its topic is one that the service owns: %s.",
                   json_shown_at(answer, "only_topics"));
    if (slot && !json_flag_at(answer, "dry_run") && !json_text_at(answer, "waiting_for"))
        print_line(
            topic ? "The connector has published all earlier rows. Delete it, then drop slot %s."
                  : "All earlier events are published. Start the connector on slot %s, without a snapshot.",
            slot);
}

static int run(const invocation *call, ac_error *error) {
    const options *chosen = call->options;
    const char *misuse = call->words.count != 1                 ? "name one table"
                         : chosen->publication && !chosen->slot ? "--publication goes with --slot"
                         : chosen->keep_publications && chosen->slot
                             ? "--keep-publications does not go with --slot"
                             : NULL;
    if (misuse) {
        ac_fail(error, AC_FATAL, "%s", misuse);
        return EXIT_USAGE;
    }
    session self;
    operator_begin(&self, call, chosen->dry_run);
    json_t *answer = NULL;
    json_t *obstacle = NULL;
    ac_status status = change_table(&self, call->words.items[0], chosen, &answer, error);
    if (status == AC_OK && chosen->slot && !chosen->dry_run) {
        status = (chosen->undo ? await_relay : await_connector)(&self, chosen->timeout_ms, &obstacle, error);
        json_object_set(answer, "waiting_for", obstacle);
        if (status != AC_OK)
            ac_hint(error, "the switch is made; run the same command again to finish");
    }
    int code = operator_end(&self, status, answer, chosen->json, print_answer);
    if (code == EXIT_OK && json_is_string(obstacle)) {
        ac_fail(error, AC_RETRY, "timed out waiting for %s", json_string_value(obstacle));
        ac_hint(error, "%s; run the same command again to go on waiting",
                chosen->undo
                    ? "do not start the connector yet"
                    : "publishing stays paused. The connector must run, with heartbeat.interval.ms set");
        code = EXIT_UNMET;
    }
    json_decref(obstacle);
    return code;
}

const command adopt_command = {
    .name = "adopt",
    .words = "TABLE",
    .summary = "Publish what is inserted into an existing outbox table, as Debezium's event router does.",
    .examples = "aftercommit adopt outbox --dry-run\n"
                "aftercommit adopt outbox --slot debezium --key-format json --value-format json\n"
                "aftercommit adopt outbox --undo --slot debezium",
    .options = {flags, AC_COUNT(flags), sizeof(options)},
    .needs = "database.url",
    .run = run,
};
