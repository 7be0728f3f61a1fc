#include "operate/doctor.h"

#include <stdlib.h>
#include <string.h>

#include "cli/operator.h"
#include "cli/print.h"
#include "config/load.h"
#include "kafka/client.h"

typedef struct {
    bool acls;
    const char *principal;
    bool canary;
    bool json;
} options;

static const setting flags[] = {
    FLAG(BOOL, acls, "acls", "Print the commands that grant the rights in Kafka, and check nothing."),
    FLAG(TEXT, principal, "principal",
         "For --acls, such as User:orders. By default the SASL user, or else the source."),
    FLAG(BOOL, canary, "canary",
         "Send an event through, to the topic aftercommit.SOURCE.canary, unless this is --canary=false.",
         .fallback = "true"),
    FLAG_JSON,
};

static void print_checks(const json_t *answer) {
    const json_t *checks = json_at(answer, "checks");
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        const char *result = json_shown_at(check, "result");
        print_line("%-7s  %-11s  %s", strcmp(result, "failed") == 0 ? "FAILED" : result,
                   json_shown_at(check, "name"), json_shown_at(check, "message"));
        if (json_at(check, "fix"))
            print_line("%20s  %s", "fix:", json_shown_at(check, "fix"));
    }
}

static void print_acl(const json_t *acl, const char *brokers, const char *principal) {
    ac_buffer line = {0};
    ac_buffer_add_text(&line, "kafka-acls.sh --bootstrap-server");
    print_add_word(&line, brokers ? brokers : "BROKER");
    ac_buffer_add_text(&line, " --command-config admin.properties --add --allow-principal");
    print_add_word(&line, principal);
    const json_t *operations = json_at(acl, "operations");
    for (size_t i = 0; i < json_array_size(operations); i++)
        ac_buffer_printf(&line, " --operation %s", json_string_value(json_array_get(operations, i)));
    ac_buffer_printf(&line, " --resource-pattern-type %s --%s", json_shown_at(acl, "pattern"),
                     json_shown_at(acl, "resource"));
    print_add_word(&line, json_shown_at(acl, "name"));
    print_line("%s", line.data);
    ac_buffer_free(&line);
}

static void print_acls(const config *settings, const options *chosen) {
    ac_kafka_options kafka = config_kafka(settings);
    const char *user = ac_kafka_property(&kafka, "sasl.username");
    char *usual = ac_format("User:%s", user ? user : settings->source);
    json_t *acls = operate_acls(settings);
    if (chosen->json)
        print_json(acls, true);
    for (size_t i = 0; !chosen->json && i < json_array_size(acls); i++)
        print_acl(json_array_get(acls, i), settings->kafka_brokers,
                  chosen->principal ? chosen->principal : usual);
    json_decref(acls);
    free(usual);
}

static int run(const invocation *call, ac_error *error) {
    const options *chosen = call->options;
    if (chosen->acls) {
        print_acls(call->settings, chosen);
        return EXIT_OK;
    }
    if (config_require(call->settings, "database.url kafka.brokers", error) != AC_OK)
        return EXIT_USAGE;
    session self;
    operator_begin(&self, call, false);
    self.timeout_ms = call->settings->relay_timeout_ms;
    json_t *answer = operate_doctor(&self, chosen->canary);
    bool ok = json_flag_at(answer, "ok");
    operator_end(&self, AC_OK, answer, chosen->json, print_checks);
    return ok ? EXIT_OK : EXIT_UNMET;
}

const command doctor_command = {
    .name = "doctor",
    .summary = "Check the settings, the database and Kafka, and say how to mend what is wrong. Exits with 3 "
               "if a check fails.",
    .examples = "aftercommit doctor\naftercommit doctor --acls --principal User:orders",
    .options = {flags, AC_COUNT(flags), sizeof(options)},
    .needs = "source",
    .run = run,
};
