/* Runs the SDK's existence check once, as the JSON on standard input describes it, and prints the outcome.
 * With "connection" it checks inside a transaction of its own, after running the SQL in "before". */
#include <aftercommit.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

static const char *text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static const char *part(const json_t *pairs, size_t pair, size_t index) {
    return json_string_value(json_array_get(json_array_get(pairs, pair), index));
}

static void print_log(ac_log_level level, const char *message, const char *hint, void *context) {
    (void)level, (void)hint, (void)context;
    fprintf(stderr, "%s\n", message);
}

static ac_status check(const json_t *job, const ac_entity *entity, const ac_lookup *lookups, size_t count,
                       ac_answer *answers, ac_error *error) {
    ac_check_wait wait = {.timeout_ms = json_integer_value(json_object_get(job, "wait_ms")),
                          .for_row = json_is_true(json_object_get(job, "for_row"))};
    if (text(job, "connection")) {
        PGconn *conn = PQconnectdb(text(job, "connection"));
        PQclear(PQexec(conn, "begin"));
        PQclear(PQexec(conn, text(job, "before") ? text(job, "before") : ""));
        ac_status status = ac_check_on(conn, entity, lookups, count, &wait, answers, error);
        if (status == AC_OK && PQtransactionStatus(conn) != PQTRANS_INTRANS)
            abort();
        PQfinish(conn);
        return status;
    }
    ac_checker_options options = {.primary.url.value = text(job, "primary"),
                                  .replica.url.value = text(job, "replica"),
                                  .owner = {.address = text(job, "owner"), .token.value = text(job, "token")},
                                  .timeout_ms = 30000};
    ac_checker *checker;
    ac_status status = ac_checker_new(&options, &checker, error);
    if (status == AC_OK)
        status = ac_check(checker, entity, lookups, count, &wait, answers, error);
    ac_checker_free(checker);
    return status;
}

static json_t *report(ac_answer *answers, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *columns = json_object();
        for (size_t j = 0; j < answers[i].columns.count; j++) {
            const char *name = answers[i].columns.items[j].name;
            json_object_set_new(columns, name, json_string(ac_answer_column(&answers[i], name)));
        }
        json_array_append_new(
            list, json_pack("[sbo]", ac_presence_name(answers[i].presence), answers[i].matches, columns));
        ac_answer_clear(&answers[i]);
    }
    return json_pack("{so}", "answers", list);
}

int main(void) {
    ac_set_logger(print_log, AC_LOG_WARNING, NULL);
    json_t *job = json_loadf(stdin, 0, NULL);
    const json_t *asked = json_object_get(job, "lookups");
    const json_t *conditions = json_object_get(job, "when");
    size_t count = json_array_size(asked);
    ac_lookup *lookups = calloc(count + 1, sizeof *lookups);
    ac_answer *answers = calloc(count + 1, sizeof *answers);
    ac_pair when[16];
    ac_entity entity = {text(job, "entity"),
                        text(job, "table"),
                        text(job, "id_columns"),
                        text(job, "columns"),
                        {when, json_array_size(conditions)}};
    for (size_t i = 0; i < count; i++)
        lookups[i] = (ac_lookup){part(asked, i, 0), part(asked, i, 1)};
    for (size_t i = 0; i < entity.when.count; i++)
        when[i] = (ac_pair){part(conditions, i, 0), part(conditions, i, 1)};

    static const char *const statuses[] = {"ok", "retry", "reject", "fatal"};
    ac_error error;
    ac_status status = check(job, &entity, lookups, count, answers, &error);
    json_t *outcome = status == AC_OK
                          ? report(answers, count)
                          : json_pack("{ssss}", "status", statuses[status], "message", error.message);
    json_dumpf(outcome, stdout, 0);
    json_decref(outcome);
    json_decref(job);
    free(answers);
    free(lookups);
    return 0;
}
